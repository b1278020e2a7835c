"""Converts results to gaze_msgs. The caller's `create_message` makes this independent of rclpy.

An unknown number becomes NaN, an unknown id 0 and an unknown name an empty string.
"""

import math
from array import array
from collections.abc import Callable
from typing import Any

from gaze_perception.types import (
    MODALITIES,
    Attention,
    Box,
    EgoGaze,
    Event,
    Eyes,
    HeadPose,
    Person,
    Point,
    Point3,
    Relation,
    VoiceActivity,
)

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
VIDEO_TYPES = ("foxglove_msgs/msg/CompressedVideo", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket")
CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
TF_TYPES = ("tf2_msgs/msg/TFMessage",)
INPUT_TYPES = {
    "image": (*IMAGE_TYPES, *VIDEO_TYPES),
    "camera_info": ("sensor_msgs/msg/CameraInfo",),
    "depth": (*IMAGE_TYPES, CLOUD_TYPE),
    "objects": ("gaze_msgs/msg/ObjectArray", "vision_msgs/msg/Detection2DArray"),
    "audio": (
        "audio_common_msgs/msg/AudioData",
        "audio_common_msgs/msg/AudioDataStamped",
        "audio_common_msgs/msg/AudioStamped",
        *(f"std_msgs/msg/{kind}MultiArray" for kind in ("UInt8", "Int16", "Int32", "Float32")),
    ),
    "audio_info": ("audio_common_msgs/msg/AudioInfo",),
    "imu": ("sensor_msgs/msg/Imu",),
    "depth_info": ("sensor_msgs/msg/CameraInfo",),
    "tf": TF_TYPES,
    "tf_static": TF_TYPES,
}

HEADER_FIELDS = ("header", "timestamp")
"""Foxglove's messages begin with a timestamp and a frame_id, which serialize as a header does."""

Message = Any
MessageFactory = Callable[..., Message]
"""Called as create_message("std_msgs/Header", frame_id=...)."""


def make_head_array(create_message: MessageFactory, header: Message, result: Attention) -> Message:
    heads = [
        create_message(
            "gaze_msgs/Head",
            id=person.id,
            box=_make_box(create_message, person.box),
            score=_none_to_nan(person.head_score),
        )
        for person in result.people
    ]
    return create_message("gaze_msgs/HeadArray", **_get_image_fields(header, result), heads=heads)


def make_gaze_array(create_message: MessageFactory, header: Message, result: Attention) -> Message:
    gazes = [_make_gaze(create_message, person) for person in result.people]
    return create_message("gaze_msgs/GazeArray", **_get_image_fields(header, result), gazes=gazes)


def make_relation_array(
    create_message: MessageFactory, header: Message, result: Attention
) -> Message:
    relations = [
        create_message("gaze_msgs/SocialRelation", **_get_relation_fields(create_message, relation))
        for relation in result.relations
    ]
    return create_message(
        "gaze_msgs/SocialRelationArray", **_get_image_fields(header, result), relations=relations
    )


def make_attention_event(
    create_message: MessageFactory, header: Message, stamp: float, event: Event
) -> Message:
    """Return an AttentionEvent whose start is on the clock of `header`.

    `stamp` is the pipeline's time of that frame. It differs if the camera sets no stamps.
    """
    return create_message(
        "gaze_msgs/AttentionEvent",
        header=header,
        id=event.id,
        phase=event.phase,
        start=make_time_message(
            create_message, time_to_seconds(header.stamp) - stamp + event.start
        ),
        duration=float(event.duration),
        **_get_relation_fields(create_message, event),
    )


def make_attention_state(
    create_message: MessageFactory, header: Message, stamp: float, ongoing: list[Event]
) -> Message:
    events = [make_attention_event(create_message, header, stamp, event) for event in ongoing]
    return create_message("gaze_msgs/AttentionState", header=header, ongoing=events)


def make_social_scores(
    create_message: MessageFactory, header: Message, result: Attention
) -> Message:
    """Return `result.social` as row-major matrices. An untrained matrix is left empty."""
    scores = result.social
    assert scores is not None
    matrices = {
        "looking_at_head": scores.looking_at_head,
        "mutual_gaze": scores.mutual_gaze,
        "shared_attention": scores.shared_attention,
    }
    fields = {
        name: array("f", matrix.ravel()) for name, matrix in matrices.items() if matrix is not None
    }
    ids = [person.id for person in result.people]
    return create_message("gaze_msgs/SocialScores", header=header, ids=ids, **fields)


def make_ray_array(create_message: MessageFactory, header: Message, result: Attention) -> Message:
    rays = [_make_ray(create_message, person) for person in result.people if person.head_3d]
    return create_message("gaze_msgs/RayArray", header=header, rays=rays)


def make_eyes_array(create_message: MessageFactory, header: Message, result: Attention) -> Message:
    people = [_make_eyes(create_message, person) for person in result.people]
    return create_message("gaze_msgs/EyesArray", header=header, people=people)


def make_world_array(create_message: MessageFactory, header: Message, result: Attention) -> Message:
    people = [
        create_message(
            "gaze_msgs/WorldGaze",
            id=person.id,
            head=make_point_message(create_message, world.head),
            target=make_point_message(create_message, world.target),
            direction=_make_vector3(create_message, world.direction),
            velocity=_make_vector3(create_message, world.velocity),
            is_estimate=world.is_estimate,
            head_uncertainty=world.head_uncertainty,
            direction_uncertainty=world.direction_uncertainty,
        )
        for person in result.people
        if (world := person.world)
    ]
    header = create_message("std_msgs/Header", stamp=header.stamp, frame_id=result.target_frame)
    return create_message("gaze_msgs/WorldGazeArray", header=header, people=people)


def make_engagement_array(
    create_message: MessageFactory, header: Message, result: Attention
) -> Message:
    people = [
        create_message(
            "gaze_msgs/Engagement",
            id=person.id,
            state=engagement.state,
            score=engagement.score,
            attention=engagement.attention,
            liveness=engagement.liveness,
            distance=engagement.distance,
            distance_uncertainty=engagement.distance_uncertainty,
            is_estimate=engagement.is_estimate,
            position=make_point_message(create_message, engagement.position),
            velocity=_make_vector3(create_message, engagement.velocity),
        )
        for person in result.people
        if (engagement := person.engagement)
    ]
    return create_message("gaze_msgs/EngagementArray", header=header, people=people)


def make_ego_gaze(
    create_message: MessageFactory, header: Message, result: Attention, ego: EgoGaze
) -> Message:
    heads = {person.id: person.box for person in result.people}
    return create_message(
        "gaze_msgs/EgoGaze",
        **_get_image_fields(header, result),
        target=_make_vector(create_message, ego.target),
        confidence=ego.confidence,
        looked_at=ego.looked_at or 0,
        head=_make_box(create_message, heads.get(ego.looked_at or 0, (math.nan,) * 4)),
        heatmap_width=ego.heatmap.shape[1],
        heatmap_height=ego.heatmap.shape[0],
        heatmap=array("f", ego.heatmap.astype("f").tobytes()),
    )


def make_modality_weights(
    create_message: MessageFactory, header: Message, result: Attention
) -> Message:
    weights = [person.modality_weights or {} for person in result.people]
    weights_by_modality = {
        name: array("f", [person_weights.get(name, 0) for person_weights in weights])
        for name in MODALITIES
    }
    ids = [person.id for person in result.people]
    return create_message(
        "gaze_msgs/ModalityWeights", header=header, ids=ids, **weights_by_modality
    )


def make_cues_array(create_message: MessageFactory, header: Message, result: Attention) -> Message:
    cues_by_id = {person.id: person.cues for person in result.people if person.cues}
    people = [
        create_message(
            "gaze_msgs/Cues",
            id=person_id,
            age=result.stamp - cues.stamp,
            values=array("f", cues.values.values()),
            scores=array("f", map(_none_to_nan, cues.scores.values())),
        )
        for person_id, cues in cues_by_id.items()
    ]
    names = next((list(cues.values) for cues in cues_by_id.values()), [])
    return create_message("gaze_msgs/CuesArray", header=header, names=names, people=people)


def make_voice_message(
    create_message: MessageFactory, header: Message, voice: VoiceActivity
) -> Message:
    fields = {"probability": voice.probability, "bearing": _none_to_nan(voice.bearing)}
    return create_message("gaze_msgs/Voice", header=header, **fields)


def make_point_message(create_message: MessageFactory, position: Point3 | None) -> Message:
    x, y, z = position or (math.nan,) * 3
    return create_message("geometry_msgs/Point", x=x, y=y, z=z)


def time_to_seconds(stamp: Message) -> float:
    return stamp.sec + stamp.nanosec / 1e9


def make_time_message(create_message: MessageFactory, stamp: float) -> Message:
    """Return a Time message for `stamp` in seconds. A negative stamp becomes zero."""
    sec, nanosec = divmod(max(0, round(1e9 * stamp)), 10**9)
    return create_message("builtin_interfaces/Time", sec=sec, nanosec=nanosec)


def _get_image_fields(header: Message, result: Attention) -> dict[str, Any]:
    return {"header": header, "image_width": result.width, "image_height": result.height}


def _make_gaze(create_message: MessageFactory, person: Person) -> Message:
    return create_message(
        "gaze_msgs/Gaze",
        id=person.id,
        box=_make_box(create_message, person.box),
        target=_make_vector(create_message, person.target),
        confidence=person.confidence,
        target_valid=person.target_valid,
        looks_at_robot=person.looks_at_robot,
        in_frame=_none_to_nan(person.in_frame),
        eye_contact=_none_to_nan(person.eye_contact),
        speaking=_none_to_nan(person.speaking),
        direction=_make_vector(create_message, person.direction),
        head_3d=make_point_message(create_message, person.head_3d),
        target_3d=make_point_message(create_message, person.target_3d),
    )


def _make_eyes(create_message: MessageFactory, person: Person) -> Message:
    pose = person.head_pose or HeadPose(math.nan, math.nan, math.nan)
    eyes = person.eyes or Eyes(math.nan)
    return create_message(
        "gaze_msgs/Eyes",
        id=person.id,
        status=person.eye_status or "",
        head_yaw=pose.yaw,
        head_pitch=pose.pitch,
        head_roll=pose.roll,
        openness=eyes.openness,
        yaw=_none_to_nan(eyes.yaw),
        pitch=_none_to_nan(eyes.pitch),
        direction=_make_vector3(create_message, eyes.direction),
        uncertainty=_none_to_nan(eyes.uncertainty),
        ray_uncertainty=_none_to_nan(person.direction_3d_uncertainty),
    )


def _make_ray(create_message: MessageFactory, person: Person) -> Message:
    focus = person.focus_3d
    return create_message(
        "gaze_msgs/Ray",
        id=person.id,
        origin=make_point_message(create_message, person.head_3d),
        direction=_make_vector3(create_message, person.direction_3d),
        length=math.dist(person.head_3d, focus) if person.head_3d and focus else math.nan,
    )


def _get_relation_fields(create_message: MessageFactory, relation: Relation) -> dict[str, Any]:
    return {
        "kind": relation.kind,
        "people": list(relation.people),
        "score": relation.score,
        "target": _make_vector(create_message, relation.target),
        "target_3d": make_point_message(create_message, relation.target_3d),
        "object": relation.object or "",
        "looked_at": relation.looked_at or 0,
    }


def _make_box(create_message: MessageFactory, box: Box) -> Message:
    x0, y0, x1, y1 = box
    return create_message("gaze_msgs/Box", x0=x0, y0=y0, x1=x1, y1=y1)


def _make_vector(create_message: MessageFactory, point: Point | None) -> Message:
    x, y = point or (math.nan,) * 2
    return create_message("gaze_msgs/Vector2", x=x, y=y)


def _make_vector3(create_message: MessageFactory, vector: Point3 | None) -> Message:
    x, y, z = vector or (math.nan,) * 3
    return create_message("geometry_msgs/Vector3", x=x, y=y, z=z)


def _none_to_nan(value: float | None) -> float:
    return math.nan if value is None else value
