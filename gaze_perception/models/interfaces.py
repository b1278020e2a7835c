"""The protocols through which the pipeline calls a model. A model implements one or more.

An estimator is shared between cameras, so it keeps no per-frame or per-camera state: features
that it needs twice go through `FrameContext.compute_once`. `ModelSet` serializes the calls.
All coordinates are pixels of `FrameContext.image`.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from gaze_perception.frame_context import FrameContext, TemporalWindow
from gaze_perception.models.detection import Detections
from gaze_perception.types import (
    Array,
    EgoGaze,
    EyeStatus,
    GazeEstimate,
    Point,
    Region,
    SocialScores,
)


class GazePredictions(NamedTuple):
    """The models' outputs for one frame, in the order of its `tracked_heads`."""

    gazes: list[GazeEstimate]
    social: SocialScores | None = None
    ego: EgoGaze | None = None


class HeadGaze(NamedTuple):
    """What a head crop alone shows of a person's gaze. The fields are as in `GazeEstimate`."""

    direction: Point
    eye_contact: float | None
    towards: float | None


class FaceView(NamedTuple):
    """A head as a camera that points straight at it would see it.

    View coordinates are x right and y down from the head's center, and z along the ray to it.
    Their unit is a pixel, but without the stretching at the edge of a wide-angle image.
    """

    center: Array
    """The center of the head box, in pixels."""
    head_size: float
    """The longer side of the head box, in pixels."""
    to_pixels: Array
    """A 2 x 2 matrix that converts a row (x, y) to an offset from `center` in pixels."""
    previous_landmarks: Any = None
    """The `landmarks` of this head's `EyeGaze` in the previous frame, if it had one."""


class EyeGaze(NamedTuple):
    """What a face's landmarks show, in the coordinates of its `FaceView`."""

    status: EyeStatus
    head_axes: Array
    """The face's forward, left and up direction, as the columns of a rotation matrix."""
    eye_span: float
    """The distance between the outer eye corners in pixels, as if the face were frontal."""
    openness: float | None = None
    """Known if `status` is open or closed."""
    direction: Array | None = None
    """The line of sight as a unit vector, if `status` is open. (0, 0, -1) is into the lens."""
    errors: Point | None = None
    """The standard deviation of the horizontal and the vertical gaze angle, in radians."""
    landmarks: Any = None
    """Whatever helps the estimator to find this face in the next frame."""


class TargetAssignmentParameters(NamedTuple):
    """How to match a model's heatmaps to heads and objects. The defaults suit a sharp heatmap."""

    target_margin: float = 0.0
    """Distance by which the target may miss a box, as a fraction of the image size."""
    requires_target_on_head: bool = True
    """If False, the head with the most heatmap mass is chosen and the target moves into its box.
    That suits a heatmap that spans several heads, whose target may lie between two of them."""
    min_facing_weight: float = 1.0
    """Factor on the score of a head that faces away from the looker; 1 disables the weighting."""
    head_regression: tuple[float, float, float] | None = None
    """Replaces the mass on a head by a logistic regression: the weight of that mass's logit, the
    weight of the cosine at which that head faces the looker, and the bias."""


class HeadDetector(Protocol):
    def detect_heads(self, context: FrameContext, threshold: float) -> Detections:
        """Return the heads in `context.image` with a score of at least `threshold`."""


class ObjectDetector(Protocol):
    def detect_objects(self, rgb: Array, threshold: float) -> list[Region]:
        """Return the objects in the upright image `rgb` with a score of at least `threshold`.

        It is called on a background thread, so it gets a copy of the image and no `FrameContext`.
        """


class GazeTargetEstimator(Protocol):
    """Subclass it to inherit the defaults of the attributes."""

    offsets: Sequence[float] = (0.0,)
    """Times of the input frames in seconds, ascending and relative to the predicted frame."""
    max_people: int = sys.maxsize
    target_assignment: TargetAssignmentParameters = TargetAssignmentParameters()
    empty_prediction: GazePredictions = GazePredictions([])
    """The prediction for a frame without heads."""

    def estimate_targets(self, context: FrameContext, window: TemporalWindow) -> GazePredictions:
        """Predict a gaze target for each of `context.tracked_heads`, which is not empty.

        Args:
            context: The frame to predict.
            window: The frame at each of `offsets`. Only temporal models need it.
        """


class HeadGazeEstimator(Protocol):
    def estimate_head_gaze(self, context: FrameContext) -> list[HeadGaze]:
        """Predict the `HeadGaze` of each of `context.tracked_heads`, which is not empty."""


class EyeGazeEstimator(Protocol):
    def estimate_eye_gaze(
        self, context: FrameContext, views: Sequence[FaceView]
    ) -> list[EyeGaze | None]:
        """Read the face in each of `views`, which is not empty. None means that it has none."""


class EgoGazeEstimator(Protocol):
    def estimate_ego_gaze(
        self, context: FrameContext, gazes: Sequence[GazeEstimate]
    ) -> tuple[Array, Array]:
        """Predict where the camera's wearer looks, given the `gazes` of the people in view.

        Returns:
            The point (x, y) normalized to [0, 1], and a heatmap that covers the image.
        """
