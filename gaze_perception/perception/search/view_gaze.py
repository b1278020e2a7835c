"""Estimates gaze in the crop, or in views around the people of a panorama."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext, TemporalWindow
from gaze_perception.models.interfaces import GazePredictions
from gaze_perception.models.model_set import ModelSet
from gaze_perception.perception.search.views import Area, Window, get_view
from gaze_perception.types import Array, EgoGaze, GazeEstimate

MAX_VIEW_ASPECT = 2.0
SPHERE_VIEW_FRACTION = 1 / 3  # of the width: 120 degrees
VIEW_ASPECT = 4 / 3
CENTRAL_FRACTION = 0.6  # of a view; a head in it shares that view
HEAD_HEIGHT_FRACTION = 1 / 3  # from the top of its view, since most targets lie below a head

AnyGaze = TypeVar("AnyGaze", GazeEstimate, EgoGaze)


def estimate_gaze_in_area(
    models: ModelSet, context: FrameContext, window: TemporalWindow, area: Area
) -> GazePredictions:
    """Return predictions whose targets and heatmaps cover the whole upright image."""
    if area.is_panorama and context.tracked_heads and not context.settings.ego:
        groups = _group_heads(geometry.get_box_centers(context.boxes), area)
    elif area.is_cropped:
        groups = {area.window: list(range(len(context.tracked_heads)))}
    else:
        return models.estimate_gaze(context, window)

    gazes: dict[int, GazeEstimate] = {}
    size = context.image.extent[:2]
    for view_window, indices in groups.items():
        ids = {context.tracked_heads[index].id for index in indices}
        view, *views = (
            frame and _get_view_with_heads(frame, view_window, ids, area, models)
            for frame in (context, *window)
        )
        assert view is not None
        predictions = models.estimate_gaze(view, views)
        for index, gaze in zip(indices, predictions.gazes, strict=True):
            gazes[index] = _convert_to_image(gaze, view_window, size)
    return GazePredictions(
        [gazes[index] for index in sorted(gazes)],
        predictions.social if len(groups) == 1 else None,  # it has no scores across views
        predictions.ego and _convert_to_image(predictions.ego, view_window, size),
    )


def _group_heads(centers: Array, area: Area) -> dict[Window, list[int]]:
    """Return equally large views, each with the indices of its heads in ascending order."""
    (width, height), origin = area.size, np.array(area.window[:2])
    view_width = round(
        min(width * (SPHERE_VIEW_FRACTION if area.wraps else 1), MAX_VIEW_ASPECT * height)
    )
    size = np.array([view_width, min(round(view_width / VIEW_ASPECT), height)]).clip(min=1)
    groups: dict[Window, list[int]] = {}
    for index, center in enumerate(centers):
        start = (center - size * (0.5, HEAD_HEIGHT_FRACTION)).round()
        limited = start.clip(origin, origin + area.size - size)
        start = np.array([start[0] if area.wraps else limited[0], limited[1]], int)
        for window in groups:
            offset = geometry.wrap_offsets(start - window[:2], width if area.wraps else 0)
            if (abs(offset) <= size * CENTRAL_FRACTION / 2).all():
                groups[window].append(index)
                break
        else:
            groups[(*start.tolist(), *(start + size).tolist())] = [index]
    return groups


def _get_view_with_heads(
    context: FrameContext, window: Window, ids: set[int], area: Area, models: ModelSet
) -> FrameContext:
    view, center = get_view(context, window, models), geometry.get_box_centers(np.array(window))
    view.time, view.audio_frames, view.voice = context.time, context.audio_frames, context.voice
    view.image_velocity, view.imu, view.tracked_heads = context.image_velocity, context.imu, []
    for head in context.tracked_heads:
        if head.id in ids:
            offset = geometry.get_box_centers(head.box) - center
            seam_shift = geometry.wrap_offsets(offset, area.size[0] if area.wraps else 0) - offset
            box = head.box + np.tile(seam_shift - window[:2], 2)
            view.tracked_heads.append(replace(head, box=box))
    return view


def _convert_to_image(gaze: AnyGaze, window: Window, image_size: Array) -> AnyGaze:
    """Move the target to the image's pixels, and paste the heatmap into one that covers it."""
    rows, columns = gaze.heatmap.shape
    cells_per_pixel = (columns, rows) / geometry.get_box_sizes(np.array(window))
    total_columns, total_rows = (image_size * cells_per_pixel).round().astype(int).tolist()
    left, top = (window[:2] * cells_per_pixel).round().astype(int).tolist()
    heatmap, top = np.zeros((total_rows, total_columns), np.float32), min(top, total_rows - rows)
    heatmap[top : top + rows, (left + np.arange(columns)) % total_columns] = gaze.heatmap
    x, y = gaze.target[0] + window[0], gaze.target[1] + window[1]
    x = x if 0 <= x <= image_size[0] else x % float(image_size[0])
    return replace(gaze, target=(x, y), heatmap=heatmap)
