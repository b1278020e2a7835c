"""MediaPipe's face mesh (Kartynnik et al. 2019) and iris model (Ablavatski et al. 2020)."""

from torch import Tensor, nn
from torch.nn import functional

MESH_POINT_COUNT = 468
CONTOUR_POINT_COUNT = 71
IRIS_POINT_COUNT = 5


def make_conv(in_width: int, out_width: int, stride: int, groups: int = 1) -> nn.Sequential:
    """Return a 3 x 3 convolution with TensorFlow's padding, which is one-sided at stride 2."""
    if stride == 1:
        return nn.Sequential(nn.Conv2d(in_width, out_width, 3, padding=1, groups=groups))
    return nn.Sequential(
        nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(in_width, out_width, 3, stride, groups=groups)
    )


class ResidualBlock(nn.Module):
    """Adds `layers` to the input, which is pooled by `stride` and padded to `out_width`."""

    def __init__(self, in_width: int, out_width: int, stride: int, *layers: nn.Module) -> None:
        super().__init__()
        self.added_width, self.stride = out_width - in_width, stride
        self.layers, self.activation = nn.Sequential(*layers), nn.PReLU(out_width)

    def forward(self, features: Tensor) -> Tensor:
        shortcut = features if self.stride == 1 else functional.max_pool2d(features, self.stride)
        if self.added_width:
            shortcut = functional.pad(shortcut, (0, 0, 0, 0, 0, self.added_width))
        return self.activation(shortcut + self.layers(features))


def make_mesh_block(in_width: int, out_width: int, stride: int = 1) -> ResidualBlock:
    depthwise = make_conv(in_width, in_width, stride, groups=in_width)
    return ResidualBlock(in_width, out_width, stride, depthwise, nn.Conv2d(in_width, out_width, 1))


def make_mesh_stage(in_width: int, out_width: int) -> nn.Sequential:
    blocks = (make_mesh_block(out_width, out_width) for _ in range(2))
    return nn.Sequential(make_mesh_block(in_width, out_width, stride=2), *blocks)


def make_mesh_head(value_count: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(128, 32, 1), nn.PReLU(32), make_mesh_block(32, 32), nn.Conv2d(32, value_count, 3)
    )


class FaceMeshNetwork(nn.Module):
    """Maps RGB faces of 192 pixels to points (x, y, z) in pixels, and a logit of their presence."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            *(make_conv(3, 16, stride=2), nn.PReLU(16)),
            *(make_mesh_block(16, 16) for _ in range(2)),
            *(make_mesh_stage(*widths) for widths in ((16, 32), (32, 64), (64, 128), (128, 128))),
        )
        self.points = nn.Sequential(make_mesh_stage(128, 128), make_mesh_head(3 * MESH_POINT_COUNT))
        self.presence = nn.Sequential(make_mesh_block(128, 128, stride=2), make_mesh_head(1))

    def forward(self, faces: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(faces.float().permute(0, 3, 1, 2) / 255)
        points = self.points(features).reshape(-1, MESH_POINT_COUNT, 3)
        return points, self.presence(features).flatten()


def make_iris_block(in_width: int, out_width: int, stride: int = 1) -> ResidualBlock:
    bottleneck = out_width // 2
    return ResidualBlock(
        in_width,
        out_width,
        stride,
        nn.Conv2d(in_width, bottleneck, stride, stride),
        nn.PReLU(bottleneck),
        make_conv(bottleneck, bottleneck, stride=1, groups=bottleneck),
        nn.Conv2d(bottleneck, out_width, 1),
    )


def make_iris_head(point_count: int) -> nn.Sequential:
    blocks = (make_iris_block(128, 128, stride) for stride in (1, 1, 2, 1, 1, 2, 1, 1))
    return nn.Sequential(*blocks, nn.Conv2d(128, 3 * point_count, 2))


class IrisNetwork(nn.Module):
    """Maps RGB eyes of 64 pixels to the points (x, y, z) of the lids and brow, and of the iris.

    The eye's outer corner is on the left of the crop.
    """

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            *(make_conv(3, 64, stride=2), nn.PReLU(64)),
            *(make_iris_block(64, 64) for _ in range(4)),
            make_iris_block(64, 128, stride=2),
            *(make_iris_block(128, 128, stride) for stride in (1, 1, 1, 1, 2)),
        )
        self.contour = make_iris_head(CONTOUR_POINT_COUNT)
        self.iris = make_iris_head(IRIS_POINT_COUNT)

    def forward(self, eyes: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(eyes.float().permute(0, 3, 1, 2) / 255)
        return (
            self.contour(features).reshape(-1, CONTOUR_POINT_COUNT, 3),
            self.iris(features).reshape(-1, IRIS_POINT_COUNT, 3),
        )
