"""MediaPipe's full-range face detector: a feature pyramid with one anchor per 4 x 4 pixels."""

from torch import Tensor, nn
from torch.nn import functional

BOX_VALUE_COUNT = 16  # center, size and six keypoints


def make_depthwise_conv(width: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(width, width, 3, stride, 1, groups=width)


class DoubleBlock(nn.Module):
    """Two separable convolutions around a bottleneck. At stride 1 it is residual."""

    def __init__(self, in_width: int, bottleneck: int, out_width: int, stride: int = 1) -> None:
        super().__init__()
        self.is_residual = stride == 1
        self.layers = nn.Sequential(
            make_depthwise_conv(in_width, stride),
            nn.Conv2d(in_width, bottleneck, 1),
            nn.ReLU(),
            make_depthwise_conv(bottleneck),
            nn.Conv2d(bottleneck, out_width, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        update = self.layers(features)
        return functional.relu(features + update if self.is_residual else update)


def make_stage(width: int, residual_count: int, in_width: int) -> nn.Sequential:
    """Halve the resolution, then apply `residual_count` residual blocks."""
    return nn.Sequential(
        DoubleBlock(in_width, width // 4, width, stride=2),
        *(DoubleBlock(width, width // 4, width) for _ in range(residual_count)),
    )


def make_projection(in_width: int, out_width: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(in_width, out_width, 1), nn.ReLU())


class PyramidLevel(nn.Module):
    """Runs `stage`, and merges its output with that of the `coarser` levels, `width` wide."""

    def __init__(
        self, stage: nn.Module, stage_width: int, coarser: nn.Module, width: int, block_count: int
    ) -> None:
        super().__init__()
        self.stage, self.lateral, self.coarser = stage, make_projection(stage_width, width), coarser
        self.blocks = nn.Sequential(
            *(DoubleBlock(width, width // 2, width) for _ in range(block_count))
        )

    def forward(self, features: Tensor) -> Tensor:
        features = self.stage(features)
        coarse = functional.interpolate(self.coarser(features), scale_factor=2.0, mode="bilinear")
        return self.blocks(self.lateral(features) + coarse)


class AnchorHead(nn.Module):
    """Outputs N x cells x `value_count`, computed for 2 x 2 cells at a time."""

    def __init__(self, width: int, value_count: int) -> None:
        super().__init__()
        self.value_count = value_count
        self.layers = nn.Sequential(
            nn.Conv2d(width, 4 * value_count, 1), make_depthwise_conv(4 * value_count, stride=2)
        )

    def forward(self, features: Tensor) -> Tensor:
        blocks = self.layers(features)
        rows, columns = map(int, blocks.shape[2:])
        cells = blocks.reshape(-1, 2, 2, self.value_count, rows, columns).permute(0, 4, 1, 5, 2, 3)
        return cells.reshape(-1, 4 * rows * columns, self.value_count)


class FaceDetectorNetwork(nn.Module):
    """Maps RGB images, whose size is a multiple of 32 pixels, to each cell's logit and box.

    A box is in input pixels: the center's offset from the cell's, the size, and the offsets of
    the right eye, the left eye and four other keypoints.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 32, 3, 2, 1), nn.ReLU(), DoubleBlock(32, 8, 32), DoubleBlock(32, 8, 32)
        )
        coarser = nn.Sequential(make_stage(384, 3, in_width=192), make_projection(384, 96))
        level = PyramidLevel(make_stage(192, 2, in_width=128), 192, coarser, 96, block_count=2)
        coarser = nn.Sequential(level, make_projection(96, 64))
        level = PyramidLevel(make_stage(128, 2, in_width=64), 128, coarser, 64, block_count=2)
        coarser = nn.Sequential(level, make_projection(64, 48))
        self.pyramid = PyramidLevel(make_stage(64, 2, in_width=32), 64, coarser, 48, block_count=1)
        self.boxes, self.logits = AnchorHead(48, BOX_VALUE_COUNT), AnchorHead(48, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.pyramid(self.stem(images.float().permute(0, 3, 1, 2) / 127.5 - 1))
        return self.logits(features)[..., 0], self.boxes(features)
