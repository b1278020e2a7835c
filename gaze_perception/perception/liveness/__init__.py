"""Distinguishes people from pictures of people."""
