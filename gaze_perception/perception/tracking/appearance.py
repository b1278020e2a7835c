"""Color histograms of head and clothing, which distinguish people whose paths cross."""

import cv2
import numpy as np

from gaze_perception import geometry
from gaze_perception.sensors.resize import crop_and_resize_all
from gaze_perception.types import Array

CROP_SIZE = 12
# Y, Cr and Cb. Luma is coarse because exposure varies, and chroma rarely leaves the range binned.
BIN_COUNTS = np.array([4, 8, 8])
BIN_STARTS, BIN_WIDTHS = np.array([0, 80, 80]), np.array([64, 12, 12])
BIN_STRIDES = np.array([64, 8, 1])
HISTOGRAM_SIZE = int(BIN_COUNTS.prod())
_bins = ((np.arange(256)[:, None] - BIN_STARTS) // BIN_WIDTHS).clip(0, BIN_COUNTS - 1)
BIN_TABLE = (_bins * BIN_STRIDES).astype(np.uint8)[None]  # an index is the sum over the channels
# The middle of the head and the chest, in head sizes from the head's center.
PART_BOXES = np.array([[-0.35, -0.4, 0.35, 0.4], [-0.5, 0.7, 0.5, 1.6]])
DESCRIPTOR_LENGTH = len(PART_BOXES) * HISTOGRAM_SIZE


def compute_color_histograms(rgb: Array, boxes: Array) -> Array:
    """Return one unit vector per box. Dot products are 1 for equal histograms, 0 for disjoint."""
    if not len(boxes):
        return np.zeros((0, DESCRIPTOR_LENGTH))
    centers, sizes = geometry.get_box_centers(boxes), geometry.get_box_sizes(boxes)
    windows = centers[:, None, None] + PART_BOXES.reshape(-1, 2, 2) * sizes[:, None, None]
    crops = crop_and_resize_all(rgb, windows.reshape(-1, 4), CROP_SIZE)
    ycrcb = cv2.cvtColor(crops.reshape(len(crops), -1, 3), cv2.COLOR_RGB2YCrCb)
    luma, red, blue = cv2.split(cv2.LUT(ycrcb, BIN_TABLE))
    indices = luma + red + blue + HISTOGRAM_SIZE * np.arange(len(crops))[:, None]
    counts = np.bincount(indices.ravel(), minlength=len(crops) * HISTOGRAM_SIZE)
    return np.sqrt(counts.reshape(len(boxes), -1) / (len(PART_BOXES) * CROP_SIZE**2))
