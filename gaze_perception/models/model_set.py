"""The loaded engines and their estimators, which any number of cameras can share."""

import gc
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from threading import Lock
from typing import Any

from gaze_perception.config.settings import Settings, split_prompt_variants
from gaze_perception.errors import GazeError
from gaze_perception.frame_context import FrameContext, TemporalWindow
from gaze_perception.models.auxiliary_inputs import attach_auxiliary_inputs
from gaze_perception.models.auxiliary_models import list_required_cues
from gaze_perception.models.detection import Detections
from gaze_perception.models.ego_estimator import make_ego_gaze
from gaze_perception.models.interfaces import (
    EgoGazeEstimator,
    EyeGaze,
    EyeGazeEstimator,
    FaceView,
    GazePredictions,
    GazeTargetEstimator,
    HeadDetector,
    HeadGaze,
    HeadGazeEstimator,
    ObjectDetector,
)
from gaze_perception.models.loading import load_models
from gaze_perception.models.vlm.estimator import create_cue_scorer
from gaze_perception.types import Array, GazeEstimate, Region

MODEL_SETTINGS = {
    *("model", "weights", "detector", "head_model", "eye_model", "object_model"),
    *("depth_model", "pose_model", "cues", "cue_model"),
    *("ego", "ego_model", "ego_weights", "backend", "precision", "threads"),
}
"""The settings that determine what is loaded. All others belong to one camera's `Pipeline`."""
ESTIMATOR_ROLES = ("heads", "gaze", "head_gaze", "eyes", "ego", "depth", "pose", "cues", "objects")


class ModelSet:
    """Engines and stateless estimators. It is thread-safe and holds no camera state.

    Args:
        **settings: Any of `MODEL_SETTINGS`, as for `Pipeline`.

    Attributes:
        settings: The settings that the models were loaded with.
        backend: The inference backend.
        roles: The model that fills each role, such as "heads", "gaze" and "eyes".
        engines: The engines of each model; empty after `close`.
        estimators: The estimator of each role; empty after `close`.
        cue_names: The cues that `score_cues` scores, in the order of its columns.

    Raises:
        GazeError: A setting is invalid or belongs to a `Pipeline`, or a model cannot be loaded.
    """

    estimators: Mapping[str, Any]

    def __init__(self, **settings: Any) -> None:
        self.settings = Settings().with_overrides(**settings)
        if names := self.settings.model_dump(exclude=MODEL_SETTINGS, exclude_defaults=True):
            raise GazeError(f"{', '.join(names)}: pass per-camera settings to Pipeline instead")
        loaded = load_models(self.settings)
        self.backend, self.roles, self.engines = loaded.backend, loaded.roles, loaded.engines
        self._summary = loaded.get_summary()

        cues = list_required_cues(self.roles["gaze"].card, self.settings)
        self.cue_names = [split_prompt_variants(cue)[0] for cue in cues]
        by_model = {
            model: create_cue_scorer(model, engines, cues)
            if model is self.roles.get("cues")
            else model.create_estimator(engines)
            for model, engines in self.engines.items()
        }
        self._set_estimators({role: by_model[model] for role, model in self.roles.items()})

        # One lock per backend: an engine has one inference request, and the engines of a GPU
        # backend share a stream. The cue and object models have their own, and never block gaze.
        self._lock, self._cue_lock, self._object_lock = Lock(), Lock(), Lock()

    def get_summary(self) -> dict[str, str]:
        """Return the names of the loaded models, and their backend, device and precision."""
        return dict(self._summary)

    def with_estimators(self, **estimators: Any) -> "ModelSet":
        """Return a copy in which `estimators` fill their roles. This set does not change.

        Args:
            **estimators: By role, objects that implement the protocols of `models.interfaces`:
                `heads`, `gaze`, `head_gaze`, `eyes`, `objects` or `ego`. Also `depth`, `pose` or
                `cues`. None disables any but `heads`, `gaze` and `cues`.
        """
        self.require_open()
        if unknown_roles := sorted(estimators.keys() - ESTIMATOR_ROLES):
            raise GazeError(f"unknown roles {unknown_roles}; expected any of {ESTIMATOR_ROLES}")
        models = copy(self)  # shares the engines, and therefore the locks
        models._set_estimators({**self.estimators, **estimators})
        return models

    def resolve_settings(self, overrides: Mapping[str, Any]) -> Settings:
        """Return the settings of a pipeline that shares this set.

        Raises:
            GazeError: The set is closed, or one of `overrides` selects other models.
        """
        self.require_open()
        settings = self.settings.with_overrides(**overrides)
        loaded_values = self.settings.model_dump(include=MODEL_SETTINGS)
        for name, loaded_value in loaded_values.items():
            resolved_value = self._summary.get(name, loaded_value)
            if (value := getattr(settings, name)) not in ("auto", loaded_value, resolved_value):
                raise GazeError(
                    f"{name}={value!r} contradicts models, which has {name}={resolved_value!r}; "
                    f"omit {name}, or load another ModelSet"
                )
        return settings.with_overrides(**loaded_values)

    def detect_heads(self, context: FrameContext, threshold: float) -> Detections:
        """Return the heads in `context.image` with a score of at least `threshold`."""
        with self._lock:
            self.require_open()
            detector: HeadDetector = self.estimators["heads"]
            return detector.detect_heads(context, threshold)

    def estimate_gaze(self, context: FrameContext, window: TemporalWindow) -> GazePredictions:
        """Run the gaze target, head gaze and egocentric estimators, and merge their outputs.

        Raises:
            BadFrameError: The frame lacks an input that the gaze model requires.
        """
        with self._lock:
            self.require_open()
            predictions = self._estimate_people(context, window)
            ego: EgoGazeEstimator | None = self.estimators.get("ego")
            if ego is None:
                return predictions
            point, heatmap = ego.estimate_ego_gaze(context, predictions.gazes)
        return predictions._replace(ego=make_ego_gaze(context, point, heatmap))

    def estimate_eye_gaze(
        self, context: FrameContext, views: Sequence[FaceView]
    ) -> list[EyeGaze | None]:
        """Read the face in each of `views`. Requires `has_eye_model`."""
        with self._lock:
            self.require_open()
            estimator: EyeGazeEstimator = self.estimators["eyes"]
            return estimator.estimate_eye_gaze(context, views) if views else []

    def prepare_cue_inputs(self, context: FrameContext) -> tuple[Array, Array]:
        """Return the arguments of `score_cues`, which do not refer to the frame's buffer."""
        self.require_open()
        return self.estimators["cues"].prepare_inputs(context.image.rgb, context.boxes)

    def score_cues(self, image: Array, bodies: Array) -> Array:
        """Return the cue model's values, people x `cue_names`."""
        with self._cue_lock:
            self.require_open()
            return self.estimators["cues"].compute_values(image, bodies)

    def detect_objects(self, rgb: Array, threshold: float) -> list[Region]:
        """Return the objects in the upright image `rgb`. Requires `has_object_model`."""
        with self._object_lock:
            self.require_open()
            detector: ObjectDetector = self.estimators["objects"]
            return detector.detect_objects(rgb, threshold)

    def require_open(self) -> None:
        """Raise `GazeError` if `close` has been called."""
        if not self.estimators:
            raise GazeError(
                "the ModelSet is closed; Pipeline.close() also closes the models that it loaded"
            )

    def close(self) -> None:
        """Wait for running inference, then release the engines. Later inference raises."""
        with self._cue_lock, self._object_lock, self._lock:
            self.estimators, self.engines = {}, {}
        gc.collect()  # engines are in reference cycles, and native memory triggers no collection
        self.backend.release_memory()

    def _set_estimators(self, estimators: Mapping[str, Any]) -> None:
        self.estimators = estimators
        gaze: GazeTargetEstimator = estimators["gaze"]
        self.has_eye_model = estimators.get("eyes") is not None
        self.has_object_model = estimators.get("objects") is not None
        self.offsets: Sequence[float] = gaze.offsets
        self.max_people, self.target_assignment = gaze.max_people, gaze.target_assignment

    def _estimate_people(self, context: FrameContext, window: TemporalWindow) -> GazePredictions:
        estimators = self.estimators
        gaze: GazeTargetEstimator = estimators["gaze"]
        if not context.tracked_heads:
            return gaze.empty_prediction
        if (card := self.roles["gaze"].card).input_modalities != {"image"}:
            attach_auxiliary_inputs(context, card, estimators.get("depth"), estimators.get("pose"))
        predictions = gaze.estimate_targets(context, window)
        head_model: HeadGazeEstimator | None = estimators.get("head_gaze")
        if head_model is None:
            return predictions
        pairs = zip(predictions.gazes, head_model.estimate_head_gaze(context), strict=True)
        return GazePredictions([_merge_head_gaze(*pair) for pair in pairs], predictions.social)


def _merge_head_gaze(gaze: GazeEstimate, head_gaze: HeadGaze) -> GazeEstimate:
    """Take eye contact from `head_gaze`, and also the orientation that `gaze` lacks."""
    return replace(
        gaze,
        eye_contact=head_gaze.eye_contact,
        towards=head_gaze.towards if gaze.towards is None else gaze.towards,
        direction=gaze.direction or head_gaze.direction,
    )
