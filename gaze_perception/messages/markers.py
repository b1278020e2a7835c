"""The RViz markers of a result: in meters where a head is located, otherwise on an image plane."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from gaze_perception import geometry
from gaze_perception.messages.marker_builder import (
    ARROW,
    CUBE,
    LINE_LIST,
    LINE_STRIP,
    LINE_WIDTH,
    SPHERE,
    MarkerBuilder,
)
from gaze_perception.messages.style import (
    EGO_COLOR,
    ENGAGED_COLOR,
    GRAY,
    WHITE,
    Color,
    format_engagement_label,
    format_person_label,
    get_gaze_segment,
    get_person_color,
    make_captions,
    make_links,
)
from gaze_perception.messages.to_ros import Message, MessageFactory
from gaze_perception.social.cuboids import UNIT_CORNERS, compute_corners
from gaze_perception.types import Array, Attention, Box, CameraProjection, Person, Point

DEFAULT_FRAME = "camera"
HEAD_DIAMETER_METERS = 0.2
OPEN_RAY_METERS = 0.4
MIN_DRAWN_SPEED = 0.2  # m/s; a velocity's arrow is the path of one second
CUBOID_EDGES = [
    corner
    for pair in combinations(range(8), 2)
    if abs(UNIT_CORNERS[pair[0]] - UNIT_CORNERS[pair[1]]).sum() == 1
    for corner in pair
]


class GazeRay(NamedTuple):
    """A person in the optical frame."""

    head: Array
    target: Array | None
    direction: Array | None
    is_estimate: bool = False


def get_marker_frame(image_frame_id: str) -> str:
    """Return a frame that RViz accepts: tf2 rejects an empty name and a leading slash."""
    return image_frame_id.lstrip("/") or DEFAULT_FRAME


def make_marker_array(
    create_message: MessageFactory, header: Message, result: Attention, camera: CameraProjection
) -> Message:
    """Return a MarkerArray that replaces the previous markers with those of `result`.

    They are in `result.target_frame` if its transform is known, otherwise in the image's frame.
    """
    pose = result.camera_pose
    frame_id = get_marker_frame(header.frame_id) if pose is None else result.target_frame
    header = create_message("std_msgs/Header", stamp=header.stamp, frame_id=frame_id)
    builder = MarkerBuilder(create_message, header, pose)
    _ResultDrawing(builder, result, camera).draw()
    return builder.make_array()


def make_empty_marker_array(create_message: MessageFactory, header: Message) -> Message:
    """Return a MarkerArray that deletes all markers."""
    return MarkerBuilder(create_message, header).make_array()


class _ResultDrawing:
    """Works in the optical frame, in which the image plane is at z = 1 m."""

    def __init__(self, builder: MarkerBuilder, result: Attention, camera: CameraProjection) -> None:
        self._builder, self._result, self._camera = builder, result, camera
        rays = {person.id: _get_gaze_ray(person, result) for person in result.people}
        self._rays = {person_id: ray for person_id, ray in rays.items() if ray}

    def draw(self) -> None:
        builder, result = self._builder, self._result
        is_everyone_located = 0 < len(result.people) == len(self._rays)
        if result.camera_pose is None and not is_everyone_located:
            self._draw_image_plane()
        self._draw_regions()
        for person in result.people:
            if ray := self._rays.get(person.id):
                self._draw_located_person(person, ray)
            else:
                self._draw_projected_person(person)
        if ego := result.ego:
            ray = self._rays.get(ego.looked_at or 0)
            position = ray.head if ray else self._unproject(ego.target)
            builder.add_dot("ego", position, EGO_COLOR, 7 * LINE_WIDTH, opacity=0.7)
        for link in make_links(result):
            vertices = [self._get_head(person) for person in link.people]
            builder.add_line("relations", LINE_STRIP, vertices, link.color, link.weight)
        for caption in make_captions(result):
            anchor = caption.anchor_3d if self._rays else None
            if anchor or caption.anchor:
                position = np.array(anchor) if anchor else self._unproject(caption.anchor)
                builder.add_text("relations", position, caption.text, WHITE, -1.2 - caption.row)

    def _draw_image_plane(self) -> None:
        result = self._result
        self._draw_outline("image_plane", (0, 0, result.width, result.height), GRAY)
        label = "image plane\nno depth" + ("" if self._camera.calibrated else "\nuncalibrated")
        anchor = self._unproject((result.width / 2, 1.2 * result.height))
        self._builder.add_text("image_plane", anchor, label, GRAY)
        for region in result.objects:
            self._draw_outline("objects", region.box, GRAY)

    def _draw_regions(self) -> None:
        builder, regions = self._builder, self._result.regions_3d
        looked_at = {relation.object for relation in self._result.relations}
        for region, corners in zip(
            regions, compute_corners(regions) if regions else (), strict=True
        ):
            color = ENGAGED_COLOR if region.name in looked_at else GRAY
            builder.add_line("regions", LINE_LIST, corners[CUBOID_EDGES], color)
            size = np.maximum(region.size, LINE_WIDTH).tolist()
            builder.add_shape("regions", CUBE, region.pose, size, color, opacity=0.25)
            center = corners.mean(0)
            top = center + ((corners - center) @ builder.up).max() * builder.up
            builder.add_text("regions", top, region.name, color)

    def _draw_located_person(self, person: Person, ray: GazeRay) -> None:
        builder, color, head = self._builder, get_person_color(person), ray.head
        pose, opacity = geometry.make_pose(np.eye(3), head), 0.3 if ray.is_estimate else 0.6
        builder.add_shape("heads", SPHERE, pose, [HEAD_DIAMETER_METERS] * 3, color, opacity)
        self._draw_labels(person, head + HEAD_DIAMETER_METERS / 2 * builder.up)
        if ray.target is not None:
            builder.add_line("sight", ARROW, [head, ray.target], color)
            builder.add_dot("targets", ray.target, color, 5 * LINE_WIDTH)
        elif ray.direction is not None:  # a full line to the camera would block its view
            builder.add_line("sight", ARROW, [head, head + OPEN_RAY_METERS * ray.direction], color)
        velocity = person.engagement and person.engagement.velocity
        if velocity and np.linalg.norm(velocity) >= MIN_DRAWN_SPEED:
            start = head - HEAD_DIAMETER_METERS * builder.up
            builder.add_line("engagement", ARROW, [start, start + velocity], GRAY)

    def _draw_projected_person(self, person: Person) -> None:
        color = get_person_color(person)
        self._draw_outline("heads", person.box, color)
        self._draw_labels(person, self._unproject((person.center[0], person.box[1])))
        if (line := get_gaze_segment(person)) is not None:
            self._builder.add_line("sight", ARROW, self._camera.rays(line), color)
        if person.target_valid:
            self._builder.add_dot("targets", self._unproject(person.target), color, 5 * LINE_WIDTH)

    def _draw_labels(self, person: Person, top: Array) -> None:
        self._builder.add_text("labels", top, format_person_label(person), get_person_color(person))
        if engagement := person.engagement:
            color = ENGAGED_COLOR if engagement.state == "engaged" else GRAY
            self._builder.add_text(
                "engagement", top, format_engagement_label(engagement), color, 1.9
            )

    def _draw_outline(self, namespace: str, box: Box, color: Color) -> None:
        x0, y0, x1, y1 = box
        corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])
        self._builder.add_line(namespace, LINE_STRIP, self._camera.rays(corners), color)

    def _get_head(self, person: Person) -> Array:
        ray = self._rays.get(person.id)
        return ray.head if ray else self._unproject(person.center)

    def _unproject(self, pixel: Point | None) -> Array:
        return self._camera.rays(np.array(pixel))[0]


def _get_gaze_ray(person: Person, result: Attention) -> GazeRay | None:
    """Return the ray in the optical frame. An estimated head is drawn only in a target frame."""
    if (world := person.world) and (pose := result.camera_pose) is not None:
        to_optical = geometry.invert_pose(pose)
        return GazeRay(
            geometry.transform_points(to_optical, np.array(world.head)),
            geometry.transform_points(to_optical, np.array(world.target)) if world.target else None,
            to_optical[:3, :3] @ world.direction if world.direction else None,
            world.is_estimate,
        )
    if not person.head_3d:
        return None
    target, direction = (
        np.array(vector) if vector else None for vector in (person.target_3d, person.direction_3d)
    )
    return GazeRay(np.array(person.head_3d), target, direction)
