"""Random views of a photo, and their degradation. Coordinates are normalized to [0, 1]."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from gaze_perception import geometry
from gaze_perception.types import Array


class View(NamedTuple):
    center: Array
    size: Array
    """A negative width mirrors the view. A size above 1 pads the photo."""

    def project_points(self, points: Array) -> Array:
        return (points - self.center) / self.size + 0.5

    def project_boxes(self, boxes: Array) -> Array:
        return np.sort(self.project_points(boxes.reshape(-1, 2, 2)), axis=1).reshape(-1, 4)


def draw_view(rng: Generator, head: Array | None, aspect_ratio: float, *, is_crowd: bool) -> View:
    """Return nearly the whole photo, a distant view of it, or a zoom that contains `head`.

    Args:
        rng: The source of randomness.
        head: A box, or None for a photo without people, whose zoom is a small detail.
        aspect_ratio: The photo's width over its height.
        is_crowd: Zoom more often and never out, because the heads are small already.
    """
    kind, offset = rng.random(), rng.uniform(-0.5, 0.5, 2)
    if head is None and kind > 0.65:
        size = np.exp(rng.uniform(-3.5, -0.5)) * rng.uniform(0.8, 1.25, 2)
        center = 0.5 + (1 - size) * offset
    elif head is None or kind < (0.35 if is_crowd else 0.62):
        size = rng.uniform(0.8, 1, 2)
        center = 0.5 + (1 - size) * offset
    elif kind > 0.88 and not is_crowd:
        size = rng.uniform(1, 1.9) * rng.uniform(0.85, 1.3, 2)
        center = 0.5 + (size - 1).clip(min=0) * offset
    else:
        head_size = geometry.get_box_sizes(head)
        height = max(np.exp(rng.uniform(-1.3, -0.15)), 1.05 * head_size[1])
        size = np.minimum([height / aspect_ratio * np.exp(rng.uniform(-0.1, 0.6)), height], 1)
        center = geometry.get_box_centers(head) + (size - 0.8 * head_size).clip(min=0) * offset
        center = center.clip(size / 2, 1 - size / 2)
    return View(center, size * [rng.choice([-1, 1]), 1])


def degrade_image(rng: Generator, rgb: Array) -> Array:
    """Apply random color and contrast and, to a few images, gray, dim light or blur."""
    saturation = 0 if rng.random() < 0.06 else rng.uniform(0.65, 1.3)
    gain = rng.uniform(0.75, 1.25) * (rng.uniform(0.2, 0.7) if rng.random() < 0.08 else 1)
    contrast, tint = rng.uniform(0.75, 1.2), rng.uniform(0.93, 1.07, (3, 1))
    mixing = contrast * tint * (saturation * np.eye(3) + (1 - saturation) / 3)
    rgb = cv2.transform(rgb, gain * np.column_stack([mixing, np.full(3, 115 * (1 - contrast))]))
    return cv2.blur(rgb, (int(rng.choice([3, 5])), 3)) if rng.random() < 0.06 else rgb
