"""The `mediapipe` model's two roles: reading eyes, and detecting heads by their faces."""

import math
from collections.abc import Sequence

import numpy as np

from gaze_perception.frame_context import FrameContext
from gaze_perception.inference.engines import EngineSet
from gaze_perception.models.detection import Detections, merge_votes
from gaze_perception.models.interfaces import EyeGaze, EyeGazeEstimator, FaceView, HeadDetector
from gaze_perception.models.mediapipe.config import MediaPipeCard
from gaze_perception.models.mediapipe.detection import decode_head_votes
from gaze_perception.models.mediapipe.face_geometry import (
    add_eyes,
    compute_head_axes,
    measure_eye_span,
)
from gaze_perception.models.mediapipe.landmarks import (
    LandmarkReader,
    Window,
    fit_face_window,
    is_inside_head,
)
from gaze_perception.types import Array, EyeStatus

MIN_EYE_SPAN = 24  # pixels
MIN_FACING_COSINE = math.cos(math.radians(55))  # beyond it, the nose hides the far eye
MAX_WINDOW_CHANGE = 0.06  # of its side; after a larger correction, the mesh is read again


class MediaPipeEstimator(EyeGazeEstimator, HeadDetector):
    def __init__(self, card: MediaPipeCard, engines: EngineSet) -> None:
        self._inputs, self._engines = card.inputs, engines
        self._reader = LandmarkReader(engines, card.inputs.crop_size)

    def detect_heads(self, context: FrameContext, threshold: float) -> Detections:
        extent = context.image.extent
        side = extent.max()  # the detector needs square pixels, so the image is padded
        window, inputs = np.array([[0, 0, side, side]]), self._inputs
        # The detector's range of face sizes is limited, so a small copy finds the close-ups.
        scales = [
            self._engines["scene"](image=context.image.crop_and_resize(window, inputs.scene_size)),
            self._engines["face"](crops=context.image.crop_and_resize(window, inputs.crop_size)),
        ]
        votes = [decode_head_votes(row["logits"][0], row["boxes"][0], threshold) for row in scales]
        boxes, scores = map(np.concatenate, zip(*votes, strict=True))
        return merge_votes((boxes * side).clip(0, extent), scores, threshold)

    def estimate_eye_gaze(
        self, context: FrameContext, views: Sequence[FaceView]
    ) -> list[EyeGaze | None]:
        rgb, indexed_views = context.image.rgb, dict(enumerate(views))
        # A face is followed from its previous window. The detector runs only for the rest.
        windows = {
            index: view.previous_landmarks
            for index, view in indexed_views.items()
            if view.previous_landmarks
        }
        meshes = self._read_meshes(rgb, views, windows)
        lost = [index for index in indexed_views if index not in meshes]
        found = zip(
            lost, self._reader.find_faces(rgb, [views[index] for index in lost]), strict=True
        )
        meshes |= self._read_meshes(rgb, views, {index: face for index, face in found if face})

        faces = {index: _measure_head(*pair) for index, pair in meshes.items()}
        readable = [index for index, face in faces.items() if face.status == "open"]
        eyes = self._reader.read_eyes(
            rgb, [views[index] for index in readable], [meshes[index][0] for index in readable]
        )
        for index, landmarks in zip(readable, eyes, strict=True):
            faces[index] = add_eyes(faces[index], landmarks)
        return [faces.get(index) for index in indexed_views]

    def _read_meshes(
        self,
        rgb: Array,
        views: Sequence[FaceView],
        windows: dict[int, Window],
        *,
        refines: bool = True,
    ) -> dict[int, tuple[Array, Window]]:
        """Return each mesh in `windows` with the window that fits it, by index into `views`."""
        meshes = self._reader.read_meshes(
            rgb, [views[index] for index in windows], [*windows.values()]
        )
        results, displaced = {}, {}
        for (index, window), mesh in zip(windows.items(), meshes, strict=True):
            if mesh is None or not is_inside_head(fitted := fit_face_window(mesh), views[index]):
                continue
            change = np.abs(np.vstack(fitted) - np.vstack(window)).max()
            if refines and change > MAX_WINDOW_CHANGE * fitted.side:
                displaced[index] = fitted
            else:
                results[index] = mesh, fitted
        if displaced:
            results |= self._read_meshes(rgb, views, displaced, refines=False)
        return results


def _measure_head(mesh: Array, window: Window) -> EyeGaze:
    """Return the head pose, with the status `open` if the eyes can be read."""
    axes, eye_span = compute_head_axes(mesh), measure_eye_span(mesh)
    status: EyeStatus = "open" if eye_span >= MIN_EYE_SPAN else "too_small"
    if -axes[2, 0] < MIN_FACING_COSINE:
        status = "turned_away"
    return EyeGaze(status, axes, eye_span, landmarks=window)
