"""The `rotation` setting. The networks and the tracker work on the upright image."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext, TrackedHead
from gaze_perception.models.interfaces import GazePredictions
from gaze_perception.sensors.rotation import ImageRotation
from gaze_perception.types import Array, EgoGaze, GazeEstimate

AnyGaze = TypeVar("AnyGaze", GazeEstimate, EgoGaze)


def rotate_to_upright(rgb: Array, heads: Array | None, degrees: int) -> tuple[Array, Array | None]:
    """Rotate an image and its head boxes clockwise by `degrees`, a multiple of 90."""
    if not degrees:
        return rgb, heads
    rotation = ImageRotation(degrees // 90)
    if heads is not None:
        heads = rotation.boxes(heads, geometry.get_xyxy_scale(rgb)[:2])
    return rotation.image(rgb), heads


def rotate_to_image_frame(
    context: FrameContext, predictions: GazePredictions
) -> tuple[FrameContext, GazePredictions]:
    """Convert the tracked heads and `predictions` from upright pixels to the input image's.

    `context` does not change, because later temporal windows still need it upright.
    """
    if not (degrees := context.settings.rotation):
        return context, predictions
    rotation, size = ImageRotation(degrees // 90).inverse, context.image.extent[:2]

    def rotate_head(head: TrackedHead) -> TrackedHead:
        shift = rotation.vectors(head.camera_shift)
        return replace(head, box=rotation.boxes(head.box, size), camera_shift=shift)

    def rotate_target(gaze: AnyGaze) -> AnyGaze:
        target = tuple(rotation.points(np.array(gaze.target), size).tolist())
        return replace(gaze, target=target, heatmap=np.rot90(gaze.heatmap, -rotation.quarters))

    def rotate_gaze(gaze: GazeEstimate) -> GazeEstimate:
        direction = gaze.direction and tuple(rotation.vectors(np.array(gaze.direction)).tolist())
        if (heatmap := gaze.glance_heatmap) is not None:
            heatmap = np.rot90(heatmap, -rotation.quarters)
        return replace(rotate_target(gaze), direction=direction, glance_heatmap=heatmap)

    gazes = list(map(rotate_gaze, predictions.gazes))
    return (
        replace(context, tracked_heads=list(map(rotate_head, context.tracked_heads))),
        predictions._replace(gazes=gazes, ego=predictions.ego and rotate_target(predictions.ego)),
    )


def get_input_boxes(upright_boxes: Array, context: FrameContext) -> Array:
    """Convert boxes in `context.image` to pixels of the input image."""
    if not (degrees := context.settings.rotation):
        return upright_boxes
    return ImageRotation(degrees // 90).inverse.boxes(upright_boxes, context.image.extent[:2])


def get_input_pixels(upright_pixels: Array, rgb: Array, to_upright: ImageRotation) -> Array:
    """Convert N x 2 pixels of the upright image to pixels of the input image `rgb`."""
    upright_size = abs(to_upright.vectors(geometry.get_xyxy_scale(rgb)[:2]))
    return to_upright.inverse.points(upright_pixels, upright_size)
