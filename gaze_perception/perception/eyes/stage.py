"""The eye stage: selects the faces to read, follows them, and merges the result into each gaze."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext, TrackedHead
from gaze_perception.models.interfaces import EyeGaze, FaceView, GazePredictions
from gaze_perception.models.model_set import ModelSet
from gaze_perception.perception.eyes.contact import estimate_eye_contact
from gaze_perception.perception.eyes.face import make_face
from gaze_perception.perception.eyes.glance import follow_glance
from gaze_perception.perception.eyes.views import ViewGeometry, compute_view_geometry
from gaze_perception.types import Array, EyeStatus, Face, GazeEstimate

MIN_HEAD_SIZE = 44  # pixels, of the box's longer side
MIN_TOWARDS = -0.1  # a head that the head model sees further turned away is not searched
SEARCH_INTERVAL_SECONDS = 0.2  # between searches of a head in which no face was found
MAX_BLINK_SECONDS = 0.4
MIN_DIRECTION_DEVIATIONS = 3.0  # of the gaze angle's error; from here the eyes give `direction`


@dataclass
class _EyeTrack:
    latest: EyeGaze | None = None
    next_search_time: float = -math.inf
    latest_open: EyeGaze | None = None
    open_time: float = -math.inf


class EyeStage:
    """Holds one camera's face landmarks, by track id. Without `smoothing` it keeps none."""

    def __init__(self, models: ModelSet) -> None:
        self._models = models
        self._tracks: dict[int, _EyeTrack] = {}

    def update(self, context: FrameContext, predictions: GazePredictions) -> GazePredictions:
        """Return `predictions` with each person's face. Call it once per frame, in order."""
        heads, previous_tracks = context.tracked_heads, self._tracks
        if not context.settings.smoothing:
            previous_tracks = {}
        self._tracks = {head.id: previous_tracks.get(head.id) or _EyeTrack() for head in heads}
        if not (heads and self._models.has_eye_model):
            return predictions

        gazes = list(predictions.gazes)
        selected = []
        for index, head in enumerate(heads):
            if reason := self._find_skip_reason(head, gazes[index], context.time):
                gazes[index] = replace(gazes[index], face=Face(reason))
                self._tracks[head.id].latest = None
            else:
                selected.append(index)
        if not selected:
            return predictions._replace(gazes=gazes)

        centers = geometry.get_box_centers(context.boxes[selected])
        geometries = compute_view_geometry(context, centers)
        views = [
            self._make_view(heads[index], center, view_geometry)
            for index, center, view_geometry in zip(selected, centers, geometries, strict=True)
        ]
        faces = self._models.estimate_eye_gaze(context, views)
        for index, view, (axes, _), face in zip(selected, views, geometries, faces, strict=True):
            track = self._tracks[heads[index].id]
            gazes[index] = _merge_face(context, track, gazes[index], face, view, axes)
        return predictions._replace(gazes=gazes)

    def _find_skip_reason(
        self, head: TrackedHead, gaze: GazeEstimate, time: float
    ) -> EyeStatus | None:
        track = self._tracks[head.id]
        if geometry.get_box_sizes(head.box).max() < MIN_HEAD_SIZE:
            return "too_small"
        if gaze.towards is not None and gaze.towards < MIN_TOWARDS:
            return "turned_away"
        return "no_face" if time < track.next_search_time else None

    def _make_view(self, head: TrackedHead, center: Array, view_geometry: ViewGeometry) -> FaceView:
        latest = self._tracks[head.id].latest
        size = float(geometry.get_box_sizes(head.box).max())
        return FaceView(center, size, view_geometry.to_pixels, latest and latest.landmarks)


def _merge_face(
    context: FrameContext,
    track: _EyeTrack,
    gaze: GazeEstimate,
    face: EyeGaze | None,
    view: FaceView,
    view_axes: Array,
) -> GazeEstimate:
    """Record `face` in `track`, and return `gaze` with what it shows."""
    track.latest = face
    if face is None:
        track.next_search_time = context.time + SEARCH_INTERVAL_SECONDS
        return replace(gaze, face=Face("no_face"))
    gaze = replace(gaze, face=make_face(face, view_axes))
    if face.status == "open":
        track.latest_open, track.open_time = face, context.time
    elif face.status == "closed" and context.time - track.open_time <= MAX_BLINK_SECONDS:
        face = track.latest_open or face  # a blink interrupts neither eye contact nor a glance
    gaze = replace(gaze, eye_contact=estimate_eye_contact(face, gaze.eye_contact))
    if face.direction is None or face.errors is None:
        return gaze

    # The direction in the image plane is undefined for a look along the ray to the lens.
    lateral = face.direction[:2]
    lateral_deviations = float(np.hypot(*(lateral / face.errors)))
    direction = geometry.make_unit_vector(*(lateral @ view.to_pixels))
    if lateral_deviations > MIN_DIRECTION_DEVIATIONS or gaze.direction is None:
        gaze = replace(gaze, direction=direction)
    in_head_deviations = float(np.hypot(*((lateral - face.head_axes[:2, 0]) / face.errors)))
    deviations = min(lateral_deviations, in_head_deviations)
    return follow_glance(
        gaze, view.center, np.array(direction), deviations, context.image.extent[:2]
    )
