"""Plans the tiles in which a detector can find heads that are too small for the whole image."""

import math
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

from gaze_perception.perception.search.views import Area, Window

DETECTOR_RANGE = 20  # a detector finds most heads down to this fraction of its input's longer side
OVERVIEW_RANGE = 27  # and many down to this one, so an image within it is not worth tiling
LEVEL_RATIO = 3  # between the tiles of two levels
MIN_LEVEL_RATIO = 1.4  # a level that is closer than this to the next coarser one is left out
MAX_ASPECT = 2.1  # detectors stretch their input to a square
DEFAULT_MIN_HEAD_SIZE = 24  # pixels, up to DEFAULT_MAX_SIDE; in proportion above it
DEFAULT_MAX_SIDE = 1920


class Tile(NamedTuple):
    window: Window
    max_head_size: float
    """A larger head is left to a coarser level, which sees more of its surroundings."""


class SearchPlan(NamedTuple):
    has_overview: bool
    """Whether the whole area is searched in every frame, in addition to `tiles`."""
    tiles: tuple[Tile, ...]


@lru_cache(maxsize=8)
def plan_search(area: Area, min_head_size: int) -> SearchPlan:
    """Return the tiles, coarsest first. A `min_head_size` of 0 selects the default."""
    long_side, short_side = max(area.size), min(area.size)
    min_size = min_head_size or DEFAULT_MIN_HEAD_SIZE * max(long_side / DEFAULT_MAX_SIDE, 1)
    finest_side = DETECTOR_RANGE * min_size
    if long_side <= OVERVIEW_RANGE * min_size and not area.wraps:
        return SearchPlan(True, ())
    has_overview = long_side <= MAX_ASPECT * short_side and not area.wraps
    top_side = long_side if has_overview else max(2 * short_side, min(finest_side, long_side / 4))
    top_side = min(top_side, long_side / 2) if area.wraps else top_side

    tiles = [] if has_overview else _cover_area(area, top_side, top_side / 4, math.inf)
    sides = [finest_side] if finest_side < top_side else []
    while sides and sides[-1] * LEVEL_RATIO * MIN_LEVEL_RATIO < top_side:
        sides.append(sides[-1] * LEVEL_RATIO)
    for coarser_side, side in pairwise([top_side, *reversed(sides)]):
        overlap = coarser_side / DETECTOR_RANGE  # the largest head that the coarser level misses
        tiles += _cover_area(area, side, overlap, 2 * overlap)
    return SearchPlan(has_overview, tuple(tiles))


def _cover_area(area: Area, side: float, overlap: float, max_head_size: float) -> list[Tile]:
    x0, y0, x1, y1 = area.window
    columns = _cover_interval(x0, x1 + (overlap if area.wraps else 0), side, overlap)
    rows = _cover_interval(y0, y1, side, overlap)
    return [
        Tile((left, top, right, bottom), max_head_size)
        for (top, bottom), (left, right) in product(rows, columns)
    ]


def _cover_interval(start: float, end: float, side: float, overlap: float) -> list[tuple[int, int]]:
    """Return the fewest equal intervals of at most `side` that overlap by `overlap`."""
    if end - start <= side:
        return [(round(start), round(end))]
    count = math.ceil((end - start - overlap) / (side - overlap))
    step = (end - start - overlap) / count
    starts = [start + index * step for index in range(count)]
    return [(round(first), round(first + step + overlap)) for first in starts]
