"""What tf says about one frame: the camera's poses, and where the 3D regions are."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from gaze_perception import geometry
from gaze_perception.errors import TransformError
from gaze_perception.sensors.camera import get_camera
from gaze_perception.sensors.depth import sample_depth_meters
from gaze_perception.sensors.transforms import TransformTree, find_world_frame
from gaze_perception.social.cuboids import intersect_rays
from gaze_perception.social.regions import Regions
from gaze_perception.types import Array, Frame, Region3d, Transforms

logger = logging.getLogger(__name__)

MAX_WARNINGS = 32  # some drivers put a counter in frame_id
ROBOT_BASE_FRAMES = ("base_link", "base_footprint")
MIN_IGNORED_OVERLAP = 0.7  # the share of a head box that lies in an ignored box
MIN_CLEARANCE_METERS = 0.3  # a head that depth puts further in front of a cuboid is not in it
MAX_MISS_METERS = 1e-3


@dataclass
class Scene:
    """Poses are 4 x 4, and those of the regions are in the optical frame."""

    target_pose: Array | None = None
    """The camera's pose in `target_frame`."""
    fixed_frame: str = ""
    """The frame that is taken not to move; empty if tf does not know the camera."""
    fixed_pose: Array | None = None
    """The camera's pose in `fixed_frame`."""
    regions: list[Region3d] = field(default_factory=list)
    robot_region_names: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)
    """One message for each required transform that is missing."""


class TransformWarner:
    """Logs each pair of frames whose transform is missing, once."""

    def __init__(self) -> None:
        self._warned_pairs: set[str] = set()

    def record_errors(self, errors: list[str]) -> None:
        for error in errors:
            pair = error.partition("': ")[0]
            if pair not in self._warned_pairs and len(self._warned_pairs) < MAX_WARNINGS:
                self._warned_pairs.add(pair)
                logger.warning("Frames are processed without tf while there is %s", error)


def locate_scene(frame: Frame, target_frame: str, regions: Regions) -> Scene:
    """Look up the transforms that `target_frame` and `regions` require. None is waited for."""
    transforms, scene = frame.transforms or TransformTree({}, {}), Scene()
    poses: dict[str, Array | None] = {}

    def look_up_camera_pose(reference: str, *, is_required: bool) -> Array | None:
        if reference not in poses:
            try:
                poses[reference] = transforms.look_up_pose(frame.frame_id, reference)
            except TransformError as error:
                poses[reference] = None
                scene.errors += [str(error)] if is_required else []
        return poses[reference]

    if target_frame:
        scene.target_pose = look_up_camera_pose(target_frame, is_required=True)
    for name, entry in regions.regions.items():
        is_on_robot = entry.frame and _is_on_robot(entry.frame, frame.frame_id, transforms)
        if is_on_robot if entry.robot is None else entry.robot:
            scene.robot_region_names.add(name)
        if entry.frame and entry.size:
            pose = look_up_camera_pose(entry.frame, is_required=True)
            if pose is not None:
                pose = geometry.invert_pose(pose) @ entry.pose
                scene.regions.append(Region3d(name, pose, entry.size))
    if ancestors := transforms.list_ancestors(frame.frame_id)[1:]:
        reference = find_world_frame(ancestors) or ancestors[-1]
        scene.fixed_pose = look_up_camera_pose(reference, is_required=False)
        scene.fixed_frame = "" if scene.fixed_pose is None else reference
    return scene


def find_ignored_heads(boxes: Array, frame: Frame, scene: Scene, regions: Regions) -> Array:
    """Return whether each head, in pixels of the input image, is in an `ignore_people` region."""
    ignored_boxes = regions.list_ignored_boxes(geometry.get_xyxy_scale(frame.rgb))
    overlaps = geometry.compute_intersection_areas(boxes, ignored_boxes).max(1, initial=0)
    is_ignored = overlaps >= MIN_IGNORED_OVERLAP * geometry.compute_box_areas(boxes)
    for is_in_cuboid in _find_heads_in_cuboids(boxes, frame, scene, regions):
        is_ignored |= is_in_cuboid
    return is_ignored


def _find_heads_in_cuboids(
    boxes: Array, frame: Frame, scene: Scene, regions: Regions
) -> Iterator[Array]:
    centers = geometry.get_box_centers(boxes)
    for region in scene.regions:
        if not regions.regions[region.name].ignore_people:
            continue
        rays = geometry.normalize_vectors(get_camera(frame).rays(centers))
        points = intersect_rays(np.zeros_like(rays), rays, [region] * len(rays))
        misses = np.linalg.norm(points - rays * (points * rays).sum(1, keepdims=True), axis=1)
        is_in_cuboid = (misses < MAX_MISS_METERS) & (points[:, 2] > 0)
        if frame.depth is not None:
            depths = sample_depth_meters(frame.depth, centers / frame.rgb.shape[1::-1])
            is_in_cuboid &= ~(depths < points[:, 2] - MIN_CLEARANCE_METERS)
        yield is_in_cuboid


def _is_on_robot(region_frame: str, camera_frame: str, transforms: Transforms) -> bool:
    ancestors = transforms.list_ancestors(region_frame)
    return any(
        name.endswith(ROBOT_BASE_FRAMES) or name == camera_frame.lstrip("/") for name in ancestors
    )
