"""The output topics and the message for each, shared by the node and the bag writer."""

from collections.abc import Iterator

from gaze_perception.messages.to_ros import (
    Message,
    MessageFactory,
    make_attention_event,
    make_attention_state,
    make_cues_array,
    make_ego_gaze,
    make_engagement_array,
    make_eyes_array,
    make_gaze_array,
    make_head_array,
    make_modality_weights,
    make_ray_array,
    make_relation_array,
    make_social_scores,
    make_voice_message,
    make_world_array,
)
from gaze_perception.types import Attention, Event

EVENTS_TOPIC, STATE_TOPIC, EGO_TOPIC, MARKERS_TOPIC = (
    "gaze/events",
    "gaze/state",
    "gaze/ego",
    "gaze/markers",
)
TOPIC_TYPES = {
    "gaze/targets": "gaze_msgs/GazeArray",
    "gaze/heads": "gaze_msgs/HeadArray",
    "gaze/relations": "gaze_msgs/SocialRelationArray",
    EVENTS_TOPIC: "gaze_msgs/AttentionEvent",
    STATE_TOPIC: "gaze_msgs/AttentionState",
    "gaze/eyes": "gaze_msgs/EyesArray",
    "gaze/rays": "gaze_msgs/RayArray",
    "gaze/world": "gaze_msgs/WorldGazeArray",
    "gaze/engagement": "gaze_msgs/EngagementArray",
    "gaze/social_scores": "gaze_msgs/SocialScores",
    "gaze/voice": "gaze_msgs/Voice",
    "gaze/modality_weights": "gaze_msgs/ModalityWeights",
    "gaze/cues": "gaze_msgs/CuesArray",
    EGO_TOPIC: "gaze_msgs/EgoGaze",
    MARKERS_TOPIC: "visualization_msgs/MarkerArray",
}

TopicMessages = Iterator[tuple[str, Message]]


def make_result_messages(
    create_message: MessageFactory, header: Message, result: Attention
) -> TopicMessages:
    """Yield (topic, message) for `result`, except the markers, which are built on demand."""
    yield from make_event_messages(
        create_message, header, result.stamp, result.events, result.ongoing
    )
    yield "gaze/targets", make_gaze_array(create_message, header, result)
    yield "gaze/heads", make_head_array(create_message, header, result)
    yield "gaze/relations", make_relation_array(create_message, header, result)
    yield "gaze/eyes", make_eyes_array(create_message, header, result)
    yield "gaze/rays", make_ray_array(create_message, header, result)
    yield "gaze/engagement", make_engagement_array(create_message, header, result)
    if result.camera_pose is not None:
        yield "gaze/world", make_world_array(create_message, header, result)
    if result.social:
        yield "gaze/social_scores", make_social_scores(create_message, header, result)
    if result.voice:
        yield "gaze/voice", make_voice_message(create_message, header, result.voice)
    if any(person.modality_weights for person in result.people):
        yield "gaze/modality_weights", make_modality_weights(create_message, header, result)
    if result.has_new_cues:
        yield "gaze/cues", make_cues_array(create_message, header, result)
    if result.ego:
        yield EGO_TOPIC, make_ego_gaze(create_message, header, result, result.ego)


def make_event_messages(
    create_message: MessageFactory,
    header: Message,
    stamp: float,
    events: list[Event],
    ongoing: list[Event],
) -> TopicMessages:
    """Yield (topic, message) for each of `events`, then for the state with `ongoing`."""
    for event in events:
        yield EVENTS_TOPIC, make_attention_event(create_message, header, stamp, event)
    yield STATE_TOPIC, make_attention_state(create_message, header, stamp, ongoing)
