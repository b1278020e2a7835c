"""Rejects an invalid frame or box before it can affect any track."""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gaze_perception import geometry
from gaze_perception.config.settings import MAX_PEOPLE
from gaze_perception.errors import BadFrameError, GazeError
from gaze_perception.sensors.audio import make_audio_chunk
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.sensors.depth import check_depth
from gaze_perception.sensors.image import check_size
from gaze_perception.sensors.imu import COLUMN_COUNT, validate_imu_samples
from gaze_perception.sensors.keypoints import validate_skeletons
from gaze_perception.sensors.transforms import TransformTree
from gaze_perception.types import Array, Frame, Region

Boxes = Sequence[Sequence[float]] | Array
Objects = Mapping[str, Sequence[float]] | Iterable[tuple[str, Sequence[float]]]
CameraPoses = Array | Mapping[str, Array]

MIN_BOX_PIXELS = 2  # of the longer side; a box normalized to [0, 1] stays below it
MAX_HEAD_SCALE = 4  # a head's longer side over the image's; a close-up may exceed 1


def check_frame(frame: Frame) -> None:
    """Raise `BadFrameError` if a field of `frame` has an invalid type, shape or value."""
    rgb = frame.rgb
    if not isinstance(rgb, np.ndarray):
        raise BadFrameError(f"rgb must be a NumPy array, not {type(rgb).__name__}")
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise BadFrameError(f"rgb must be H x W x 3 uint8, not {rgb.shape} {rgb.dtype}")
    check_size(rgb.shape[1], rgb.shape[0])
    if not math.isfinite(frame.stamp):
        raise BadFrameError(f"stamp must be a finite number of seconds, not {frame.stamp}")
    if frame.depth is not None:
        check_depth(frame.depth, rgb)
    if frame.imu is not None and np.shape(frame.imu)[1:] != (COLUMN_COUNT,):
        raise BadFrameError(f"imu must be N x {COLUMN_COUNT}, not {np.shape(frame.imu)}")
    if frame.skeletons is not None:
        validate_skeletons(frame.skeletons)


def make_frame(
    rgb: Array,
    stamp: float,
    depth: Array | None,
    camera: CameraModel | Array | None,
    objects: Objects,
    audio: Array | None,
    imu: Array | None,
    skeletons: Array | None,
    camera_pose: CameraPoses | None,
    target_frame: str,
) -> Frame:
    """Build a validated frame from the arguments of `Pipeline.process`."""
    if not (camera is None or isinstance(camera, CameraModel)):
        camera = CameraModel.from_matrix(camera)
    if depth is not None and camera is None:
        raise BadFrameError("depth gives no 3D without camera; pass the 3 x 3 intrinsic matrix")
    frame = Frame(
        rgb,
        stamp,
        depth=depth,
        camera=camera,
        sounds=() if audio is None else [make_audio_chunk(audio, stamp, has_ended=True)],
        imu=None if imu is None else validate_imu_samples(imu),
        skeletons=skeletons,
        transforms=None if camera_pose is None else _make_transforms(camera_pose, target_frame),
    )
    check_frame(frame)
    return replace(frame, objects=validate_objects(objects, rgb))


def _make_transforms(poses: CameraPoses, target_frame: str) -> TransformTree:
    if not (isinstance(poses, Mapping) or target_frame):
        raise GazeError(
            "camera_pose needs a frame name; set target_frame, or pass {frame name: pose}"
        )
    named_poses = poses if isinstance(poses, Mapping) else {target_frame: poses}
    return TransformTree.from_camera_poses(Frame.frame_id, named_poses)


def is_box_in_image(boxes: Array, rgb: Array) -> Array:
    """Return, per box, whether it is finite and overlaps the image."""
    visible_sizes = geometry.get_box_sizes(boxes.clip(0, geometry.get_xyxy_scale(rgb)))
    return np.isfinite(boxes).all(-1) & (visible_sizes > 0).all(-1)


def validate_objects(objects: Objects, rgb: Array) -> list[Region]:
    """Return the objects that overlap the image, clipped to it; a detector's may lie outside."""
    pairs = list(objects.items() if isinstance(objects, Mapping) else objects)
    try:
        boxes = np.array([box for _, box in pairs], float).reshape(len(pairs), 4)
    except (TypeError, ValueError):
        raise GazeError(
            f"objects must be pairs of a name and (x0, y0, x1, y1); got {reprlib.repr(pairs)}"
        ) from None
    is_visible = is_box_in_image(boxes, rgb)
    # One tiny object may be real, but not all of them within the top left pixel.
    if is_visible.any() and abs(boxes[is_visible]).max() < MIN_BOX_PIXELS:
        raise BadFrameError(_describe_tiny_box("object", boxes[is_visible][0]))
    entries = zip(pairs, boxes.clip(0, geometry.get_xyxy_scale(rgb)), is_visible, strict=True)
    return [
        Region(str(name), tuple(box.tolist())) for (name, _), box, visible in entries if visible
    ]


def validate_boxes(heads: Boxes, rgb: Array, max_count: int) -> Array:
    """Return `heads` as an N x 4 array.

    Raises:
        GazeError: `heads` is malformed, exceeds `max_count` or has a box outside the image.
        BadFrameError: A box is so small or so large that it cannot be in pixels.
    """
    try:
        boxes = np.array(heads, float).reshape(len(heads), 4)
    except (TypeError, ValueError):
        raise GazeError(
            f"heads must be a list of (x0, y0, x1, y1); got {reprlib.repr(heads)}"
        ) from None
    if len(boxes) > (max_count := min(max_count, MAX_PEOPLE)):
        raise GazeError(
            f"a frame takes at most {max_count} heads with this model, not {len(boxes)}"
        )
    if len(outside := boxes[~is_box_in_image(boxes, rgb)]):
        raise GazeError(f"head {outside[0].tolist()} is not a box (x0, y0, x1, y1) on the image")
    longer_sides = geometry.get_box_sizes(boxes).max(-1)
    if len(tiny := boxes[longer_sides < MIN_BOX_PIXELS]):
        raise BadFrameError(_describe_tiny_box("head", tiny[0]))
    height, width = rgb.shape[:2]
    if len(huge := boxes[longer_sides > MAX_HEAD_SCALE * max(width, height)]):
        raise BadFrameError(
            f"head {huge[0].round(3).tolist()} is over {MAX_HEAD_SCALE} times as large as the "
            f"{width} x {height} image; boxes must be in its pixels"
        )
    return boxes


def _describe_tiny_box(kind: str, box: Array) -> str:
    return (
        f"{kind} {box.round(3).tolist()} is smaller than {MIN_BOX_PIXELS} pixels; "
        "boxes must be in pixels, not in fractions of the image"
    )
