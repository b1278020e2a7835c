"""Model card of the `mediapipe` architecture."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from gaze_perception.models.card import ImageSize, PyramidInputs, TrainedCard

FACE_SIZE = 192  # of the mesh's input, in pixels
EYE_SIZE = 64  # of the iris model's input, in pixels


class MediaPipeInputs(PyramidInputs):
    crop_size: Annotated[ImageSize, Field(multiple_of=32)]
    """The size of the head crop in which the detector looks for a face."""


class MediaPipeCard(TrainedCard):
    NETWORKS: ClassVar = {"eyes": ("face", "mesh", "iris"), "heads": ("scene", "face")}
    architecture: Literal["mediapipe"]
    encoder: None = None
    inputs: MediaPipeInputs
