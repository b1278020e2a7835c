"""Targets and losses of `nano`'s dense head detector. Boxes are normalized to the image."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from gaze_perception import geometry

HEAD, IGNORED, PADDING = 1, -1, 0
"""The state of a box. An ignored box is neither a positive nor a negative example."""
MIN_VISIBLE_FRACTION = 0.35  # of a head's area; a head that is cropped further is ignored
MIN_HEAD_SIZE = 0.016  # of the longer side; a smaller head is ignored
MIN_FOREGROUND_SCORE = 0.05
MIN_VOTING_SCORE = 0.2


class DetectionTargets(NamedTuple):
    """Each field but `head_count` has the leading axes images x cells."""

    scores: Tensor
    score_weights: Tensor
    boxes: Tensor
    box_weights: Tensor
    head_count: Tensor


def make_detection_targets(boxes: Tensor, states: Tensor, cells: Tensor) -> DetectionTargets:
    """Assign each cell to the head whose Gaussian is highest there.

    Args:
        boxes: Images x heads x 4. They may extend beyond the image.
        states: Images x heads of `HEAD`, `IGNORED` or `PADDING`.
        cells: The centers of a square grid's cells.
    """
    clipped = boxes.clamp(0, 1)
    sizes, areas = geometry.get_box_sizes(clipped), geometry.compute_box_areas(clipped)
    is_visible = areas > MIN_VISIBLE_FRACTION * geometry.compute_box_areas(boxes).clamp(max=1)
    is_head = (states == HEAD) & is_visible & (sizes.amax(-1) > MIN_HEAD_SIZE)
    sigmas = (sizes / 4.5).clamp(min=0.5 / math.sqrt(cells.shape[0]))
    offsets = (cells - geometry.get_box_centers(clipped)[:, :, None]) / sigmas[:, :, None]
    exponents = -offsets.square().sum(-1) / 2
    gaussians = (exponents - exponents.amax(-1, keepdim=True)).exp()
    scores, owners = (gaussians * is_head[..., None]).max(1)

    is_ignored_box = (states != PADDING) & ~is_head & (areas > 0)
    ignored_scores = (gaussians * is_ignored_box[..., None]).amax(1)
    is_ignored = (ignored_scores > MIN_FOREGROUND_SCORE) & (scores < MIN_FOREGROUND_SCORE)
    # These weights keep a large head, which covers many cells, from dominating the losses.
    cell_counts = gaussians.sum(-1).gather(1, owners)
    size_weights = (20 * areas.sqrt()).clamp(0.7, 3).gather(1, owners)
    foreground_weights = (6 / cell_counts).sqrt().clamp(max=1)
    return DetectionTargets(
        scores,
        torch.where(scores > MIN_FOREGROUND_SCORE, foreground_weights, 1) * ~is_ignored,
        clipped.gather(1, owners[..., None].expand(-1, -1, 4)),
        scores * (scores > MIN_VOTING_SCORE) * size_weights / cell_counts,
        is_head.sum().clamp(min=1),
    )


def compute_giou_loss(boxes: Tensor, targets: Tensor) -> Tensor:
    """Return 1 minus the generalized IoU of each pair (Rezatofighi et al. 2019)."""

    def compute_areas(sizes: Tensor) -> Tensor:
        return sizes[..., 0] * sizes[..., 1]  # the gradient of `prod` synchronizes a GPU

    low, high = torch.minimum(boxes, targets), torch.maximum(boxes, targets)
    intersection = compute_areas((low[..., 2:] - high[..., :2]).clamp(min=0))
    hull = compute_areas(high[..., 2:] - low[..., :2]) + 1e-8
    first, second = (compute_areas(geometry.get_box_sizes(part)) for part in (boxes, targets))
    union = first + second - intersection + 1e-8
    return 2 - intersection / union - union / hull


def compute_detection_losses(
    logits: Tensor,
    votes: Tensor,
    boxes: Tensor,
    states: Tensor,
    cells: Tensor,
    background_weights: Tensor | float = 1.0,
) -> dict[str, Tensor]:
    """Return `head_score`, a quality focal loss, and `head_box`, a GIoU loss, each per head.

    `logits` and `votes` are the detector's outputs, and `background_weights` scales the loss of
    each cell that is on no head. The rest is as for `make_detection_targets`.
    """
    targets = make_detection_targets(boxes, states, cells)
    centers, sizes = geometry.decode_box_deltas(cells, votes)
    voted_boxes = torch.cat([centers - sizes / 2, centers + sizes / 2], -1)
    entropy = functional.binary_cross_entropy_with_logits(logits, targets.scores, reduction="none")
    focal = entropy * (logits.sigmoid() - targets.scores).square()
    focal = focal * torch.where(targets.scores < MIN_FOREGROUND_SCORE, background_weights, 1)
    giou = compute_giou_loss(voted_boxes, targets.boxes)
    return {
        "head_score": (focal * targets.score_weights).sum() / targets.head_count,
        "head_box": (giou * targets.box_weights).sum() / targets.head_count,
    }
