"""The networks of the `mediapipe` architecture.

image ─ scene ─ face boxes                        (as a head detector)
head crop ─ face ─ face crop ─ mesh ─ eye crops ─ iris ─ lids and irises
"""

from collections.abc import Mapping

from torch import Tensor, nn

from gaze_perception.inference.example_inputs import make_example_images
from gaze_perception.inference.exportable_module import ExportableModule
from gaze_perception.inference.io_spec import IOSpec
from gaze_perception.models.layers.fusion import fuse_for_inference
from gaze_perception.models.mediapipe.config import EYE_SIZE, FACE_SIZE
from gaze_perception.models.mediapipe.detector_network import FaceDetectorNetwork
from gaze_perception.models.mediapipe.landmark_networks import FaceMeshNetwork, IrisNetwork


class MediaPipeNetwork(nn.Module):
    """All that the weights file holds."""

    def __init__(self) -> None:
        super().__init__()
        self.detector = FaceDetectorNetwork()
        self.mesh = FaceMeshNetwork()
        self.iris = IrisNetwork()


def build(
    state_dict: Mapping[str, Tensor], scene_size: int, crop_size: int
) -> dict[str, ExportableModule]:
    """Build the `scene`, `face`, `mesh` and `iris` networks. Sizes are in pixels."""
    network = MediaPipeNetwork()
    network.load_state_dict(state_dict)
    fuse_for_inference(network)
    detections = "logits", "boxes"

    def wrap_crop_network(module: nn.Module, size: int, *outputs: str) -> ExportableModule:
        example = {"crops": make_example_images(2, size)}
        return ExportableModule(module, example, IOSpec(outputs, per_person={"crops": 0}))

    return {
        "scene": ExportableModule(
            network.detector, {"image": make_example_images(1, scene_size)}, IOSpec(detections)
        ),
        "face": wrap_crop_network(network.detector, crop_size, *detections),
        "mesh": wrap_crop_network(network.mesh, FACE_SIZE, "points", "presence_logit"),
        "iris": wrap_crop_network(network.iris, EYE_SIZE, "contour", "iris"),
    }
