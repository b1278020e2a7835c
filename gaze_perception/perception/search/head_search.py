"""The detection stage: the whole image in every frame, and its tiles in turn."""

import math

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext
from gaze_perception.models.detection import Detections
from gaze_perception.models.model_set import ModelSet
from gaze_perception.perception.search.follower import FollowedHead
from gaze_perception.perception.search.tiles import DETECTOR_RANGE, SearchPlan, Tile, plan_search
from gaze_perception.perception.search.views import Area, get_view
from gaze_perception.types import Array

# Every tile is searched once in this time, unless that exceeds the limit per frame.
SWEEP_SECONDS, MAX_TILES_PER_FRAME = 1.0, 0.5
# The same for an area without an overview, whose near heads are also found in tiles.
PANORAMA_SWEEP_SECONDS, PANORAMA_MAX_TILES_PER_FRAME = 0.3, 1.5
STALLED_INTERVAL_SECONDS = 0.1  # assumed when a stamp repeats
EDGE_MARGIN = 0.005  # of a tile's side; a box this close to an inner edge is cut by it
DUPLICATE_OVERLAP = 0.45  # of the smaller box's area
MIN_SCORE_ADVANTAGE = 0.1  # with which a followed head replaces a box of the overview


class HeadSearch:
    """Holds one camera's position in the sweep, and the heads that its tiles have shown."""

    def __init__(self, models: ModelSet) -> None:
        self._models = models
        self.reset()

    def reset(self) -> None:
        """Search all tiles in the next frame."""
        self._plan: SearchPlan | None = None
        self._followed: list[FollowedHead] = []
        self._next_tile, self._budget, self._stamp = 0, 0.0, -math.inf

    def detect_heads(self, context: FrameContext, area: Area, threshold: float) -> Detections:
        """Return the heads in `area` with a score of at least `threshold`, in upright pixels."""
        plan = plan_search(area, context.settings.min_head_size)
        overview = Detections(np.zeros((0, 4)), np.zeros(0))
        if plan.has_overview and area.is_cropped:
            overview = self._detect_in_tile(context, Tile(area.window, math.inf), area, threshold)
        elif plan.has_overview:
            overview = self._models.detect_heads(context, threshold)
        if not plan.tiles:
            return overview

        elapsed = context.frame.stamp - self._stamp or STALLED_INTERVAL_SECONDS
        self._stamp = context.frame.stamp
        self._followed = [
            head for head in self._followed if head.follow(context.image.rgb, elapsed)
        ]
        searched_heads: list[FollowedHead] = []
        for tile in self._select_tiles(plan, elapsed):
            detections = self._detect_in_tile(context, tile, area, threshold)
            self._update_followed(context, tile, area, detections, searched_heads)
        return self._merge(overview, area)

    def _select_tiles(self, plan: SearchPlan, elapsed: float) -> list[Tile]:
        tiles = plan.tiles
        if plan != self._plan:
            self._plan, self._next_tile = plan, 0
            return list(tiles)
        seconds, limit = (
            (SWEEP_SECONDS, MAX_TILES_PER_FRAME)
            if plan.has_overview
            else (PANORAMA_SWEEP_SECONDS, PANORAMA_MAX_TILES_PER_FRAME)
        )
        self._budget += min(len(tiles) * elapsed / seconds, limit)
        count, start = int(self._budget), self._next_tile
        self._budget, self._next_tile = self._budget - count, (start + count) % len(tiles)
        return [tiles[index % len(tiles)] for index in range(start, start + count)]

    def _detect_in_tile(
        self, context: FrameContext, tile: Tile, area: Area, threshold: float
    ) -> Detections:
        view = get_view(context, tile.window, self._models)
        if tile.window != area.window:  # gaze never uses it, so its features need not be kept
            del context.views[tile.window]
        detections = self._models.detect_heads(view, threshold)
        boxes = detections.boxes + tile.window[:2] * 2
        is_kept = _find_covered_boxes(boxes, tile, area)
        return Detections(boxes[is_kept], detections.scores[is_kept])

    def _update_followed(
        self,
        context: FrameContext,
        tile: Tile,
        area: Area,
        detections: Detections,
        searched_heads: list[FollowedHead],
    ) -> None:
        """Replace the heads that `tile` shows. `searched_heads` are this frame's detections."""
        boxes = np.reshape([head.box for head in self._followed], (-1, 4))
        is_duplicate = _find_duplicates(boxes, detections.boxes, area)
        # A tile is no evidence against a head that is below its range.
        min_size = max(geometry.get_box_sizes(np.array(tile.window))) / (1.5 * DETECTOR_RANGE)
        is_expected = _find_covered_boxes(boxes, tile, area)
        is_expected &= geometry.get_box_sizes(boxes).max(1) >= min_size
        kept = []
        for index, head in enumerate(self._followed):
            is_missed = is_expected[index] and head not in searched_heads
            head.remaining_misses -= int(is_missed)
            if head.remaining_misses >= 0 and not is_duplicate[index].any():
                kept.append(head)
        for index, (box, score) in enumerate(zip(detections.boxes, detections.scores, strict=True)):
            matches = np.flatnonzero(is_duplicate[:, index]).tolist()
            previous = [self._followed[match] for match in matches]
            if previous or score >= context.settings.head_threshold:
                score = max([score, *(head.score for head in previous if head in searched_heads)])
                kept.append(FollowedHead(context.image.rgb, box, float(score), wraps=area.wraps))
                kept[-1].remaining_misses = int(
                    any(head not in searched_heads for head in previous)
                )
                searched_heads.append(kept[-1])
        self._followed = kept

    def _merge(self, overview: Detections, area: Area) -> Detections:
        boxes = np.reshape([head.box for head in self._followed], (-1, 4))
        scores = np.array([head.score for head in self._followed])
        if area.wraps:
            boxes[:, ::2] -= area.size[0] * (geometry.get_box_centers(boxes)[:, :1] // area.size[0])
        is_kept = geometry.boxes_contain_points(
            np.array(area.window), geometry.get_box_centers(boxes)
        )
        is_duplicate = _find_duplicates(boxes, overview.boxes, area) & is_kept[:, None]
        is_stronger = scores[:, None] > overview.scores + MIN_SCORE_ADVANTAGE
        is_kept &= ~(is_duplicate & ~is_stronger).any(1)
        is_overview_kept = ~(is_duplicate & is_kept[:, None]).any(0)
        return Detections(
            np.vstack([overview.boxes[is_overview_kept], boxes[is_kept]]),
            np.concatenate([overview.scores[is_overview_kept], scores[is_kept]]),
        )


def _find_covered_boxes(boxes: Array, tile: Tile, area: Area) -> Array:
    """Return whether each box is within the tile's range, and clear of its inner edges."""
    window = np.array(tile.window, float)
    is_outer = window == area.window
    is_outer[::2] &= not area.wraps
    margin = EDGE_MARGIN * geometry.get_box_sizes(window).max()
    clearances = (boxes - window) * (1, 1, -1, -1)
    is_clear = ((clearances > margin) | is_outer).all(1)
    return is_clear & (geometry.get_box_sizes(boxes).max(1) <= tile.max_head_size)


def _find_duplicates(first: Array, second: Array, area: Area) -> Array:
    """Return the `first` x `second` matrix of boxes that show the same head."""
    shifts = (-area.size[0], 0, area.size[0]) if area.wraps else (0,)
    intersections = np.max(
        [
            geometry.compute_intersection_areas(first + np.array([x, 0, x, 0]), second)
            for x in shifts
        ],
        axis=0,
    )
    areas = np.minimum(
        geometry.compute_box_areas(first)[:, None], geometry.compute_box_areas(second)
    )
    return intersections > DUPLICATE_OVERLAP * areas
