"""The part of the upright image that is used, and contexts that hold a window of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gaze_perception import geometry
from gaze_perception.config.settings import FULL_IMAGE, Settings
from gaze_perception.frame_context import FrameContext
from gaze_perception.models.model_set import ModelSet
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.sensors.panorama_camera import PanoramaCamera
from gaze_perception.sensors.rotation import ImageRotation
from gaze_perception.types import Array, Frame

MIN_PANORAMA_ASPECT = 2.5  # wider than any cinema format
MIN_SPHERE_WIDTH = 2880  # pixels; a narrower image of 2:1 is more likely to be an ordinary one
MAX_PIXEL_ASPECT_ERROR = 0.1

Window = tuple[int, int, int, int]
"""(x0, y0, x1, y1) in upright pixels. In an image that wraps, x may lie beyond its edges."""


class Area(NamedTuple):
    window: Window
    is_cropped: bool
    is_panorama: bool
    wraps: bool

    @property
    def size(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self.window
        return x1 - x0, y1 - y0


def get_area(frame: Frame, settings: Settings) -> Area:
    """Apply the settings `crop`, `rotation` and `panorama` to the size of `frame`."""
    input_size = geometry.get_xyxy_scale(frame.rgb)[:2]
    box = _get_crop_box(frame, settings)
    if settings.rotation:
        box = ImageRotation(settings.rotation // 90).boxes(box, input_size)
    x0, y0, x1, y1 = map(int, box.tolist())
    width, height, is_cropped = x1 - x0, y1 - y0, settings.crop != FULL_IMAGE
    kind = settings.panorama
    if kind == "auto" and not (frame.camera and frame.camera.calibrated):
        is_sphere = width == 2 * height >= MIN_SPHERE_WIDTH
        kind = "360" if is_sphere else "wide" if width > MIN_PANORAMA_ASPECT * height else "none"
    wraps = kind == "360" and width == input_size[0] and not settings.rotation % 180
    return Area((x0, y0, x1, y1), is_cropped, kind in ("wide", "360"), wraps)


def adapt_camera(frame: Frame, settings: Settings, area: Area) -> Frame:
    """Give `frame` the projection of a 360-degree camera, or of the lens that `crop` selects."""
    height, width = frame.rgb.shape[:2]
    if area.wraps:
        return replace(frame, camera=PanoramaCamera(width, height))
    if not area.is_cropped:
        return frame
    x0, y0, x1, y1 = map(int, _get_crop_box(frame, settings).tolist())
    if not (isinstance(camera := frame.camera, CameraModel) and camera.calibrated):
        camera = CameraModel.for_image(x1 - x0, y1 - y0)
    else:
        # One lens's camera info has been stretched over the whole image, so its pixels are not
        # square. Otherwise it describes the whole image, and needs no change.
        matrix = camera.matrix * [[(x1 - x0) / width], [(y1 - y0) / height], [1]]
        errors = [abs(values[0, 0] / values[1, 1] - 1) for values in (matrix, camera.matrix)]
        if not errors[0] < MAX_PIXEL_ASPECT_ERROR < errors[1]:
            return frame
        camera = replace(camera, matrix=matrix)
    matrix = camera.matrix + np.array([[0, 0, x0], [0, 0, y0], [0, 0, 0]])
    return replace(frame, camera=replace(camera, matrix=matrix))


def get_view(context: FrameContext, window: Window, models: ModelSet) -> FrameContext:
    """Return the context of `window`, which is created once per frame and has no heads yet."""
    if window not in context.views:
        rgb = cut_window(context.image.rgb, window)
        settings = context.settings.model_copy(update={"rotation": 0})
        frame = Frame(rgb, context.frame.stamp, standalone=context.frame.standalone)
        view = FrameContext(frame, models.backend.upload_image(rgb), settings, context.time)
        context.views[window] = view
    return context.views[window]


def cut_window(image: Array, window: Window) -> Array:
    """Return a contiguous copy of `window`, which wraps around horizontally."""
    x0, y0, x1, y1 = window
    rows, start = image[y0:y1], x0 % image.shape[1]
    overflow = max(start + x1 - x0 - image.shape[1], 0)
    return np.concatenate([rows[:, start : start + x1 - x0], rows[:, :overflow]], axis=1)


def _get_crop_box(frame: Frame, settings: Settings) -> Array:
    """Return the crop in whole pixels of the input image, at least one wide and high."""
    extent = geometry.get_xyxy_scale(frame.rgb)
    box = (extent * settings.crop).round()
    box[:2] = np.minimum(box[:2], extent[:2] - 1)
    box[2:] = np.maximum(box[2:], box[:2] + 1)
    return box
