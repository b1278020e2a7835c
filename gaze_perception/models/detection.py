"""Decodes a dense head detector's per-cell box votes to one box per head."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from gaze_perception import geometry
from gaze_perception.sensors.resize import crop_and_resize
from gaze_perception.types import Array

BOX_VOTING_IOU_THRESHOLD = 0.55  # from this IoU on, a vote refines the best box
NMS_IOU_THRESHOLD = 0.35  # from this IoU on, a vote is suppressed
NMS_CONTAINMENT_THRESHOLD = 0.75  # likewise, for intersection over the smaller box's area
MIN_VOTE_RATIO = 0.6  # of the threshold; cells with a lower score do not vote
CLOSE_UP_HEIGHT_RATIO = 0.3  # of the image's height; taller boxes are checked for texture
MIN_CONTRAST = 2  # standard deviation in gray levels
MIN_DETAIL_RATIO = 0.13  # the Laplacian's standard deviation over the contrast
CONTRAST_OFFSET = 10  # gray levels added to the contrast, so that noise is not detail


@dataclass(frozen=True)
class Detections:
    boxes: Array
    """N x (x0, y0, x1, y1)."""
    scores: Array

    def select_largest(self, count: int, min_confident_score: float) -> "Detections":
        """Return the `count` largest boxes in their original order.

        Boxes with a score of at least `min_confident_score` rank before all remaining.
        """
        ranking = np.lexsort(
            (-geometry.compute_box_areas(self.boxes), self.scores < min_confident_score)
        )
        indices = np.sort(ranking[:count])
        return Detections(self.boxes[indices], self.scores[indices])


def decode_heads(logits: Array, votes: Array, threshold: float) -> Detections:
    """Return one box per head.

    Args:
        logits: One head logit per cell of a square grid, in row-major order.
        votes: Each cell's box deltas, cells x 4.
        threshold: The minimum score of a detection.

    Returns:
        Boxes normalized to [0, 1], by descending score.
    """
    scores = expit(logits)
    voters = np.flatnonzero(scores > MIN_VOTE_RATIO * threshold)
    cells = geometry.make_grid_centers(math.isqrt(len(logits)))[voters]
    boxes = geometry.center_size_to_xyxy(*geometry.decode_box_deltas(cells, votes[voters]))
    return merge_votes(boxes.clip(0, 1), scores[voters], threshold)


def merge_votes(boxes: Array, scores: Array, threshold: float) -> Detections:
    """Apply NMS with box voting, which reduces jitter between frames. Empty boxes are dropped."""
    order = np.argsort(-scores, kind="stable")
    order = order[geometry.compute_box_areas(boxes[order]) > 0]
    boxes, scores = boxes[order], scores[order]

    head_boxes, head_scores = [], []
    while len(scores) and scores[0] >= threshold:
        areas = geometry.compute_box_areas(boxes)
        intersections = geometry.compute_intersection_areas(boxes[:1], boxes)[0]
        ious = intersections / (areas[0] + areas - intersections)
        head_boxes.append(
            np.average(boxes, axis=0, weights=scores**2 * (ious > BOX_VOTING_IOU_THRESHOLD))
        )
        head_scores.append(scores[0])
        remaining = (ious < NMS_IOU_THRESHOLD) & (
            intersections < NMS_CONTAINMENT_THRESHOLD * np.minimum(areas[0], areas)
        )
        boxes, scores = boxes[remaining], scores[remaining]
    return Detections(np.array(head_boxes, float).reshape(-1, 4), np.array(head_scores, float))


def filter_low_texture_boxes(heads: Detections, rgb: Array) -> Detections:
    """Drop large boxes that contain a blank or blurred region.

    The detector's close-up training images were upscaled, so it mistakes such regions for heads.
    """
    small_mask = geometry.get_box_sizes(heads.boxes)[:, 1] < CLOSE_UP_HEIGHT_RATIO * len(rgb)
    keep_mask = [
        is_small or _has_detail(rgb, box)
        for is_small, box in zip(small_mask, heads.boxes, strict=True)
    ]
    return Detections(heads.boxes[keep_mask], heads.scores[keep_mask])


def _has_detail(rgb: Array, box: Array) -> bool:
    gray = cv2.resize(crop_and_resize(rgb, box, 64).mean(2), (32, 32), interpolation=cv2.INTER_AREA)
    contrast, detail = gray.std(), cv2.Laplacian(gray, -1)[1:-1, 1:-1].std()
    return bool(
        contrast > MIN_CONTRAST and detail > MIN_DETAIL_RATIO * (contrast + CONTRAST_OFFSET)
    )
