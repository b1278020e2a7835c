"""DETR object detection."""
