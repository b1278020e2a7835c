"""Heads, tracks and gaze."""
