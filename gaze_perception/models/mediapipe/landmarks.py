"""Runs the face detector, the mesh and the iris model on successively smaller windows.

Coordinates are those of a `FaceView`: pixels from the head's center, without perspective.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaze_perception.inference.engines import EngineSet
from gaze_perception.models.interfaces import FaceView
from gaze_perception.models.mediapipe.config import EYE_SIZE, FACE_SIZE
from gaze_perception.models.mediapipe.detection import decode_cell_boxes
from gaze_perception.sensors.resize import warp_window
from gaze_perception.types import Array

# MediaPipe's own window sizes, relative to the face and to the eye's width.
FACE_WINDOW_SCALE = 1.5
EYE_WINDOW_SCALE = 2.3
SEARCH_WINDOW_SCALE = 2.0  # relative to the head box's longer side
MIN_FACE_LOGIT = -0.4  # a probability of 0.4; the mesh's presence output confirms the face
MAX_FACE_OFFSET = 0.5  # of the head box's longer side; a face beyond it is a neighbor's
MIN_FACE_SIZE_RATIO = 0.35  # likewise
EYE_CORNERS = np.array([[33, 133], [263, 362]])
"""Mesh indices of the outer and inner corner of the person's right eye, then of the left."""
CHEEK_POINTS = [205, 425]
SKIN_SIZE = 8  # pixels
LID_POINT_COUNT = 16  # the contour starts with the lids; the rest surrounds them


class Window(NamedTuple):
    """A rectangle that may be rotated or mirrored."""

    center: Array
    axes: Array
    """Its horizontal and vertical side, as rows (x, y)."""

    @classmethod
    def from_direction(cls, center: Array, direction: Array, side: float) -> "Window":
        """Return the unmirrored square whose horizontal side is along `direction`."""
        x, y = direction * (side / (np.hypot(*direction) + 1e-9))
        return cls(center, np.array([[x, y], [-y, x]]))

    @property
    def side(self) -> float:
        return float(np.hypot(*self.axes[0]))

    def crop(self, rgb: Array, view: FaceView, size: int) -> Array:
        center = view.center + self.center @ view.to_pixels
        return warp_window(rgb, center, self.axes @ view.to_pixels, size)

    def locate_points(self, points: Array, size: int) -> Array:
        """Convert (x, y) from the pixels of a crop of `size` to the window's own coordinates."""
        return self.center + (points[..., :2] / size - 0.5) @ self.axes


class EyeLandmarks(NamedTuple):
    """Each array has the person's right eye, then the left."""

    lids: Array
    """2 x 16 x 2: the lower lid from the outer to the inner corner, then 7 of the upper lid."""
    irises: Array
    """2 x 5 x 2: the center, then four points on the edge."""
    crops: Array
    """2 x `EYE_SIZE` x `EYE_SIZE` x 3, with the outer corner on the left."""
    skin: Array
    """A small RGB image of the cheeks and the nose."""


def fit_face_window(mesh: Array) -> Window:
    """Return the window in which the mesh network expects this face: centered and level."""
    right_corner, left_corner = mesh[EYE_CORNERS[:, 0], :2]
    axes = Window.from_direction(np.zeros(2), left_corner - right_corner, 1).axes
    level = mesh[:, :2] @ axes.T
    low, high = level.min(0), level.max(0)
    return Window((low + high) / 2 @ axes, FACE_WINDOW_SCALE * (high - low).max() * axes)


def is_inside_head(window: Window, view: FaceView) -> bool:
    """Return whether the face in `window` belongs to the head of `view`."""
    size_ratio = window.side / FACE_WINDOW_SCALE / view.head_size
    is_central = np.abs(window.center).max() <= MAX_FACE_OFFSET * view.head_size
    return bool(is_central and MIN_FACE_SIZE_RATIO <= size_ratio <= SEARCH_WINDOW_SCALE)


class LandmarkReader:
    """Each method runs one network, once for all its `views`."""

    def __init__(self, engines: EngineSet, search_size: int) -> None:
        self._engines, self._search_size = engines, search_size

    def find_faces(self, rgb: Array, views: Sequence[FaceView]) -> list[Window | None]:
        """Return the mesh window of each head's face, or None if it shows no face."""
        if not views:
            return []
        size = self._search_size
        windows = [
            Window(np.zeros(2), SEARCH_WINDOW_SCALE * view.head_size * np.eye(2)) for view in views
        ]
        outputs = self._engines["face"](crops=_crop_windows(rgb, views, windows, size))
        rows = zip(views, windows, outputs["logits"], outputs["boxes"], strict=True)
        return [self._select_face(*row) for row in rows]

    def read_meshes(
        self, rgb: Array, views: Sequence[FaceView], windows: Sequence[Window]
    ) -> list[Array | None]:
        """Return each window's 468 points (x, y, z), or None if it holds no face."""
        if not views:
            return []
        outputs = self._engines["mesh"](crops=_crop_windows(rgb, views, windows, FACE_SIZE))
        meshes: list[Array | None] = []
        for window, points, logit in zip(
            windows, outputs["points"], outputs["presence_logit"], strict=True
        ):
            depths = points[:, 2] * (window.side / FACE_SIZE)
            mesh = np.column_stack([window.locate_points(points, FACE_SIZE), depths])
            meshes.append(mesh if logit > 0 else None)
        return meshes

    def read_eyes(
        self, rgb: Array, views: Sequence[FaceView], meshes: Sequence[Array]
    ) -> list[EyeLandmarks]:
        """Return the lids and irises of each mesh's eyes."""
        if not views:
            return []
        windows = [window for mesh in meshes for window in _make_eye_windows(mesh)]
        eye_views = [view for view in views for _ in EYE_CORNERS]
        crops = _crop_windows(rgb, eye_views, windows, EYE_SIZE)
        outputs = self._engines["iris"](crops=crops)
        crop_points = np.concatenate([outputs["contour"][:, :LID_POINT_COUNT], outputs["iris"]], 1)
        points = np.array(
            [
                window.locate_points(row, EYE_SIZE)
                for window, row in zip(windows, crop_points, strict=True)
            ]
        )
        eyes = []
        for index, (view, mesh) in enumerate(zip(views, meshes, strict=True)):
            pair = slice(2 * index, 2 * index + 2)
            lids, irises = np.split(points[pair], [LID_POINT_COUNT], axis=1)
            skin = _make_skin_window(mesh).crop(rgb, view, SKIN_SIZE)
            eyes.append(EyeLandmarks(lids, irises, crops[pair], skin))
        return eyes

    def _select_face(
        self, view: FaceView, window: Window, logits: Array, cell_boxes: Array
    ) -> Window | None:
        size = self._search_size
        cells = np.flatnonzero(logits > MIN_FACE_LOGIT)
        for center, extent, *eyes in decode_cell_boxes(
            cell_boxes, cells[np.argsort(-logits[cells])]
        ):
            side = FACE_WINDOW_SCALE * extent.max() * window.side / size
            face = Window.from_direction(
                window.locate_points(center, size), eyes[1] - eyes[0], side
            )
            if is_inside_head(face, view):
                return face
        return None


def _crop_windows(
    rgb: Array, views: Sequence[FaceView], windows: Sequence[Window], size: int
) -> Array:
    return np.stack(
        [window.crop(rgb, view, size) for view, window in zip(views, windows, strict=True)]
    )


def _make_skin_window(mesh: Array) -> Window:
    right, left = mesh[CHEEK_POINTS, :2]
    center, axes = Window.from_direction(
        (right + left) / 2, left - right, np.hypot(*(left - right))
    )
    return Window(center, axes * [[1], [0.2]])


def _make_eye_windows(mesh: Array) -> list[Window]:
    """Return a window for each eye. The left eye's is mirrored, as the iris model expects."""
    windows = []
    for (outer, inner), sign in zip(mesh[EYE_CORNERS, :2], (1, -1), strict=True):
        side = EYE_WINDOW_SCALE * np.hypot(*(inner - outer))
        center, axes = Window.from_direction((outer + inner) / 2, inner - outer, side)
        windows.append(Window(center, axes * [[1], [sign]]))
    return windows
