"""Preprocessing and decoding for the models that read a scene and head crops: lite, nano, large.

image ─ scene ─┬─ head logits and votes
               └─ cells ─────────────┐
crops ─ pose ─── pose and embedding ─┴─ targets ─ heatmap, in-frame
"""

import math
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext, TemporalWindow
from gaze_perception.inference.engines import EngineSet
from gaze_perception.models.card import CropCard
from gaze_perception.models.detection import Detections, decode_heads
from gaze_perception.models.heatmaps import compute_geometric_medians
from gaze_perception.models.interfaces import (
    GazePredictions,
    GazeTargetEstimator,
    HeadDetector,
    HeadGaze,
    HeadGazeEstimator,
    TargetAssignmentParameters,
)
from gaze_perception.types import Array, GazeEstimate


class CropEstimator(GazeTargetEstimator, HeadGazeEstimator):
    """The `scene` and `pose` networks each run once per frame, whichever roles need them.

    An output that a network lacks is reported as None.
    """

    def __init__(self, card: CropCard, engines: EngineSet) -> None:
        self._inputs, self._calibration, self._engines = card.inputs, card.calibration, engines
        if card.calibration:
            self.target_assignment = TargetAssignmentParameters(
                requires_target_on_head=False, head_regression=card.calibration.looking_at_head
            )

    def estimate_head_gaze(self, context: FrameContext) -> list[HeadGaze]:
        return context.compute_once(self._encode_crops)[1]

    def estimate_targets(self, context: FrameContext, window: TemporalWindow) -> GazePredictions:
        extent, engine = context.image.extent, self._engines["targets"]
        features = context.compute_once(self._encode_crops)[0]
        outputs = engine(
            cells=context.compute_once(self._encode_scene)["cells"],
            boxes=(context.boxes / extent).clip(0, 1).astype(np.float32),
            aspect=geometry.compute_unit_area_size(*extent[:2])[None],
            **{name: features[name] for name in engine.io_spec.per_person if name in features},
        )
        size = math.isqrt(outputs["heatmap_logits"].shape[1])
        heatmaps = softmax(outputs["heatmap_logits"], axis=-1).reshape(-1, size, size)
        points, confidences = compute_geometric_medians(heatmaps)
        if self._calibration:
            weight, bias = self._calibration.confidence
            confidences = expit(weight * logit(confidences) + bias)
        in_frame = _decode_logits(outputs.get("in_frame_logit"), len(heatmaps))
        gazes = [
            GazeEstimate(
                target=tuple((points[index] * extent[:2]).tolist()),
                confidence=float(confidences[index]),
                direction=None,
                in_frame=in_frame[index],
                eye_contact=None,
                heatmap=heatmaps[index],
                is_in_frame_conditional=True,
            )
            for index in range(len(heatmaps))
        ]
        return GazePredictions(gazes)

    def _encode_scene(self, context: FrameContext) -> dict[str, Any]:
        return self._engines["scene"](image=context.image.resize(self._inputs.scene_size))

    def _encode_crops(self, context: FrameContext) -> tuple[dict[str, Array], list[HeadGaze]]:
        """Return the raw outputs, which the `targets` network takes, and their decoding."""
        squares = geometry.make_square_boxes(context.boxes, self._inputs.crop_scale)
        crops = context.image.crop_and_resize(squares, self._inputs.crop_size)
        outputs, count = self._engines["pose"](crops=crops), len(squares)
        directions = [geometry.make_unit_vector(x, y) for x, y in outputs["pose"][:, :2].tolist()]
        eye_contacts = _decode_logits(self._get_eye_contact_logits(outputs), count)
        has_cosines = "towards" in outputs
        cosines = outputs["towards"].clip(-1, 1).tolist() if has_cosines else [None] * count
        return outputs, list(map(HeadGaze, directions, eye_contacts, cosines))

    def _get_eye_contact_logits(self, outputs: dict[str, Array]) -> Array | None:
        return (
            outputs["eye_contact_logit"].astype(float) if "eye_contact_logit" in outputs else None
        )


class DetectingCropEstimator(CropEstimator, HeadDetector):
    """For a `scene` network that also outputs `head_logits` and `head_votes`."""

    def detect_heads(self, context: FrameContext, threshold: float) -> Detections:
        scene = context.compute_once(self._encode_scene)
        heads = decode_heads(scene["head_logits"][0], scene["head_votes"][0], threshold)
        return Detections(heads.boxes * context.image.extent, heads.scores)


def _decode_logits(logits: Array | None, count: int) -> list[float | None]:
    return [None] * count if logits is None else expit(logits).tolist()
