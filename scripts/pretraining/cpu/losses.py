"""The losses of one batch. The crop network is frozen, and runs through OpenVINO."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gaze_perception import geometry
from gaze_perception.inference.backends.openvino import OpenVino
from gaze_perception.learning.detection_losses import compute_detection_losses
from gaze_perception.models.card import CropInputs
from gaze_perception.models.decoder_export import build_pose_network
from gaze_perception.models.export import convert_to_onnx
from gaze_perception.models.nano.network import NanoNetwork

from .examples import DETECTOR_STRIDE, PersonExample, SceneExample

TARGET_SIGMA = 0.035  # normalized to the image size
DIRECTION_NOISE = 0.13  # the crop network has seen these people, so it is too accurate on them
DECODER_DROPOUT = 0.2
# A cell that may show an unlabelled head is a weak negative, and none above this score.
UNLABELLED_WEIGHT, MAX_UNLABELLED_SCORE = 0.4, 0.25


def to_float_tensor(values: Sequence) -> Tensor:
    return torch.tensor(np.array(values), dtype=torch.float32)


class Objective:
    """Freezes the crop network, and the backbone down to stride 8, which is slowest to train."""

    def __init__(self, network: NanoNetwork, inputs: CropInputs) -> None:
        pose = build_pose_network(copy.deepcopy(network.crop), inputs.crop_size, set())
        self._encode_crops = OpenVino().compile_onnx(convert_to_onnx(pose), pose.io_spec.outputs)
        self._cells = torch.tensor(geometry.make_grid_centers(inputs.scene_size // DETECTOR_STRIDE))
        self._network, backbone = network.train(), network.scene.backbone
        for module in network.crop, backbone.stem, backbone.blocks[0], backbone.blocks[1]:
            module.eval().requires_grad_(False)
        network.decoder.dropout.p = DECODER_DROPOUT

    def compute_losses(self, examples: Sequence[SceneExample]) -> dict[str, Tensor]:
        images = torch.from_numpy(np.stack([example.image for example in examples]))
        logits, votes, cells = self._network.scene(images)
        rows = [
            functional.pad(torch.tensor(row.heads).float(), (0, 1), value=1) for row in examples
        ]
        heads = nn.utils.rnn.pad_sequence([*rows, torch.zeros(1, 5)], batch_first=True)[:-1]
        may_hold_head = torch.from_numpy(np.stack([row.may_hold_head for row in examples]))
        unlabelled_weights = UNLABELLED_WEIGHT * (logits.sigmoid() < MAX_UNLABELLED_SCORE)
        background_weights = torch.where(may_hold_head, unlabelled_weights, 1)
        losses = compute_detection_losses(
            logits, votes, heads[..., :4], heads[..., 4], self._cells, background_weights
        )
        losses = {"head_score": 2 * losses["head_score"], "head_box": 1.5 * losses["head_box"]}
        if indices := [index for index, row in enumerate(examples) for _ in row.people]:
            people = [person for row in examples for person in row.people]
            losses |= self._compute_gaze_losses(cells[indices], people)
        return losses

    def _compute_gaze_losses(
        self, cells: Tensor, people: Sequence[PersonExample]
    ) -> dict[str, Tensor]:
        crops, *columns = zip(*people, strict=True)
        boxes, aspects, points, has_point, in_frame, weights = map(to_float_tensor, columns)
        embedding, pose = map(torch.tensor, self._encode_crops(crops=np.stack(crops)).values())
        pose[:, :2] += DIRECTION_NOISE * torch.randn(len(pose), 2)
        logits, in_frame_logits = self._network.decoder(cells, embedding, pose, boxes, aspects)
        squared_distances = (self._cells - points[:, None]).square().sum(-1)
        heatmaps = (-squared_distances / (2 * TARGET_SIGMA**2)).softmax(-1)
        entropies = functional.cross_entropy(logits, heatmaps, reduction="none")
        return {
            "heatmap": (entropies * has_point).sum() / has_point.sum().clamp(min=1),
            "in_frame": functional.binary_cross_entropy_with_logits(
                in_frame_logits, in_frame, weights / weights.mean()
            ),
        }
