"""The regions file: named boxes in the image, and named cuboids attached to tf frames."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from gaze_perception import geometry
from gaze_perception.config.schema import ConfigModel, read_yaml
from gaze_perception.errors import GazeError
from gaze_perception.sensors.image import MAX_SIDE
from gaze_perception.types import Array, Box, Point3, Region

MAX_COORDINATE_METERS = 1e7  # admits UTM coordinates
MAX_SIZE_METERS = 100.0
ImageSide = Annotated[int, Field(gt=0, le=MAX_SIDE)]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_METERS, le=MAX_COORDINATE_METERS)]
Length = Annotated[float, Field(ge=0, le=MAX_SIZE_METERS)]


class RegionEntry(ConfigModel):
    """One region: either `box`, or `frame` with `center` and `size`."""

    box: Box | None = None
    frame: str | None = None
    center: tuple[Coordinate, Coordinate, Coordinate] | None = None
    size: tuple[Length, Length, Length] | None = None
    rotation: Point3 = (0.0, 0.0, 0.0)
    """Roll, pitch and yaw in `frame`, in degrees."""
    robot: bool | None = None
    """Whether looking at it is attention to the robot. By default, whether `frame` is on it."""
    ignore_people: bool = False

    @model_validator(mode="after")
    def _check_form(self) -> "RegionEntry":
        spatial = {"frame": self.frame, "center": self.center, "size": self.size}
        given = [key for key in (*spatial, "rotation") if key in self.model_fields_set]
        if self.box and given:
            raise ValueError(f"box is in the image, so it cannot be combined with {given[0]}")
        if not self.box and (missing := [key for key, value in spatial.items() if not value]):
            raise ValueError(f"expected box, or frame, center and size; {missing[0]} is missing")
        if self.size and not sorted(self.size)[1]:
            raise ValueError(f"size must be positive along at least two axes; got {[*self.size]}")
        return self

    @cached_property
    def pose(self) -> Array:
        """The 4 x 4 pose in `frame`."""
        assert self.center is not None
        return geometry.make_pose(geometry.make_rotation_from_degrees(self.rotation), self.center)


def _expand_box(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {"box": value}


class Regions(ConfigModel):
    """The schema of a regions file."""

    regions: dict[str, Annotated[RegionEntry, BeforeValidator(_expand_box)]]
    image_size: tuple[ImageSide, ImageSide] = (1, 1)
    """The width and height that the boxes refer to. By default they are normalized to [0, 1]."""

    @cached_property
    def ignores_people(self) -> bool:
        return any(entry.ignore_people for entry in self.regions.values())

    def scale_to(self, extent: Array) -> list[Region]:
        """Return the boxes in pixels of an image with `extent` (width, height, width, height)."""
        scale = extent / (self.image_size * 2)
        return [
            Region(name, tuple((entry.box * scale).tolist()))
            for name, entry in self.regions.items()
            if entry.box
        ]

    def list_ignored_boxes(self, extent: Array) -> Array:
        """Return the boxes with `ignore_people`, N x 4, scaled as by `scale_to`."""
        regions = self.scale_to(extent)
        boxes = [region.box for region in regions if self.regions[region.name].ignore_people]
        return np.reshape(boxes, (-1, 4))


def read_regions(name: str) -> Regions:
    """Read and validate the file at the path `name`. An empty `name` gives no regions.

    Raises:
        GazeError: The file is invalid, or a region is unnamed, empty or outside `image_size`.
    """
    if not name:
        return Regions(regions={})
    path = Path(name).expanduser()
    regions = read_yaml(path, TypeAdapter(Regions), "regions file")
    for region_name, entry in regions.regions.items():
        if not region_name.strip():
            raise GazeError(
                f"{path}: the region {[*(entry.box or entry.center or ())]} has no name"
            )
        if entry.box and (error_message := _describe_box_error(entry.box, regions.image_size)):
            raise GazeError(f"{path}: region {region_name!r} {error_message}")
    return regions


def _describe_box_error(box: Box, image_size: tuple[int, int]) -> str:
    (x0, y0, x1, y1), (width, height) = box, image_size
    is_normalized = image_size == (1, 1)
    values = f"[{', '.join(f'{value:g}' for value in box)}]"
    if not (x0 < x1 and y0 < y1):
        return f"must be [x0, y0, x1, y1] with x0 < x1 and y0 < y1; got {values}"
    if not (x0 >= 0 and x1 <= width and y0 >= 0 and y1 <= height):
        if is_normalized:
            return f"{values} is outside 0 to 1; for pixels, give image_size: [width, height]"
        return f"{values} is outside image_size {width} x {height}"
    if not is_normalized and (max(box) <= 1 or min(x1 - x0, y1 - y0) < 1):
        return (
            f"{values} is at most one pixel across in image_size {width} x {height}; "
            "for fractions, remove image_size"
        )
    return ""
