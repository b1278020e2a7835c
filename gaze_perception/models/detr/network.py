"""DETR with a ResNet-50 (Carion et al. 2020), for checkpoints with transformers' keys.

transformers' own class needs timm for this backbone, which would replace a Jetson's torch.
"""

import math
import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from gaze_perception.inference.example_inputs import make_example_images
from gaze_perception.inference.exportable_module import ExportableModule
from gaze_perception.inference.io_spec import IOSpec
from gaze_perception.models.layers.attention import compute_attention
from gaze_perception.models.layers.fusion import fuse_for_inference
from gaze_perception.models.layers.normalization import IMAGENET_MEAN, IMAGENET_STD, Normalize
from gaze_perception.models.layers.resnet import make_trunk

WIDTH = 256
HEAD_COUNT = 8
HIDDEN_WIDTH = 2048
LAYER_COUNT = 6
QUERY_COUNT = 100
BACKBONE_CHANNELS = 2048
BACKBONE_STRIDE = 32
POSITION_TEMPERATURE = 10_000
KEY_PREFIXES = r"^model\.|conv_encoder\.model\.|(?<=coder\.)layers\.|decoder\.(?=layernorm)"


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(WIDTH, WIDTH) for _ in range(4)
        )

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        qkv = self.q_proj(queries), self.k_proj(keys), self.v_proj(values)
        return self.out_proj(compute_attention(qkv, HEAD_COUNT, (WIDTH / HEAD_COUNT) ** -0.5))


class EncoderLayer(nn.Module):
    """A post-norm block. Positions are added to queries and keys, but not to values."""

    def __init__(self) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = Attention(), nn.LayerNorm(WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, HIDDEN_WIDTH), nn.Linear(HIDDEN_WIDTH, WIDTH)
        self.final_layer_norm = nn.LayerNorm(WIDTH)

    def attend_to_self(self, tokens: Tensor, positions: Tensor) -> Tensor:
        keys = tokens + positions
        return self.self_attn_layer_norm(tokens + self.self_attn(keys, keys, tokens))

    def feed_forward(self, tokens: Tensor) -> Tensor:
        return self.final_layer_norm(tokens + self.fc2(self.fc1(tokens).relu()))

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.feed_forward(self.attend_to_self(tokens, positions))


class DecoderLayer(EncoderLayer):
    def __init__(self) -> None:
        super().__init__()
        self.encoder_attn, self.encoder_attn_layer_norm = Attention(), nn.LayerNorm(WIDTH)

    def forward(  # type: ignore[override]
        self, tokens: Tensor, positions: Tensor, memory_keys: Tensor, memory: Tensor
    ) -> Tensor:
        tokens = self.attend_to_self(tokens, positions)
        attended = self.encoder_attn(tokens + positions, memory_keys, memory)
        return self.feed_forward(self.encoder_attn_layer_norm(tokens + attended))


class Detr(nn.Module):
    """Maps RGB in [0, 255] to each query's class logits and (cx, cy, w, h) box in [0, 1]."""

    positions: Tensor

    def __init__(self, scene_size: int, class_count: int) -> None:
        super().__init__()
        self.normalize, self.backbone = Normalize(IMAGENET_MEAN, IMAGENET_STD), make_trunk(50)
        self.input_projection = nn.Conv2d(BACKBONE_CHANNELS, WIDTH, 1)
        positions = make_sine_positions(scene_size // BACKBONE_STRIDE)
        self.register_buffer("positions", positions, persistent=False)
        self.encoder = nn.ModuleList(EncoderLayer() for _ in range(LAYER_COUNT))
        self.query_position_embeddings = nn.Embedding(QUERY_COUNT, WIDTH)
        self.decoder = nn.ModuleList(DecoderLayer() for _ in range(LAYER_COUNT))
        self.layernorm = nn.LayerNorm(WIDTH)
        self.class_labels_classifier = nn.Linear(WIDTH, class_count)
        box_layers = nn.ModuleList(nn.Linear(WIDTH, width) for width in (WIDTH, WIDTH, 4))
        self.bbox_predictor = nn.ModuleDict({"layers": box_layers})

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.input_projection(self.backbone(self.normalize(image))).flatten(2)
        memory = memory.transpose(1, 2)
        for layer in self.encoder:
            memory = layer(memory, self.positions)
        queries = self.query_position_embeddings.weight[None]
        tokens, memory_keys = torch.zeros_like(queries), memory + self.positions
        for layer in self.decoder:
            tokens = layer(tokens, queries, memory_keys, memory)
        tokens = self.layernorm(tokens)
        first, second, last = self.bbox_predictor["layers"].children()
        boxes = last(second(first(tokens).relu()).relu()).sigmoid()
        return self.class_labels_classifier(tokens), boxes


def make_sine_positions(side: int) -> Tensor:
    """Return side² x `WIDTH` embeddings in row-major order: the row's half, then the column's."""
    coordinates = torch.arange(1, side + 1) * (2 * math.pi / side)
    angles = coordinates[:, None] / POSITION_TEMPERATURE ** (torch.arange(WIDTH // 4) * 4 / WIDTH)
    axis = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    return torch.cat([axis.repeat_interleave(side, 0), axis.repeat(side, 1)], dim=1)


def build(state_dict: Mapping[str, Tensor], scene_size: int) -> dict[str, ExportableModule]:
    """Build the `objects` network."""
    state_dict = {re.sub(KEY_PREFIXES, "", key): tensor for key, tensor in state_dict.items()}
    network = Detr(scene_size, len(state_dict.get("class_labels_classifier.bias", [0])))
    network.load_state_dict(state_dict)
    example = {"image": make_example_images(1, scene_size)}
    io_spec = IOSpec(("logits", "boxes"))
    return {"objects": ExportableModule(fuse_for_inference(network), example, io_spec)}
