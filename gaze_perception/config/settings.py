"""The settings, from which Python keywords, command-line flags and ROS parameters derive."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from gaze_perception.config.schema import ConfigModel
from gaze_perception.errors import GazeError, format_validation_error

DYNAMIC_MARKER = "may change between frames"
MAX_PEOPLE = 512
MAX_AUDIO_CHANNELS = 32
MAX_PROMPT_VARIANTS = 2048
AUDIO_RATES = (8000, 192000)
CAMERA_ONLY = "camera"
NO_MODEL = "none"
FULL_IMAGE = (0.0, 0.0, 1.0, 1.0)
MIN_CROP_FRACTION = 0.05
MIN_HEAD_SIZE = 12  # pixels
PATH_SETTINGS = (
    *("model", "weights", "detector", "depth_model", "pose_model", "ego_model", "ego_weights"),
    *("head_model", "eye_model", "object_model", "cue_model", "regions", "microphones"),
)

# ROS parameters have neither a path type nor None.
PathText = Annotated[
    str, BeforeValidator(lambda path: str(path or "") if _is_path_or_none(path) else path)
]
NameOrPath = Annotated[
    PathText, AfterValidator(lambda text: text if set(text) & set("./") else text.lower())
]
FrameName = Annotated[PathText, AfterValidator(lambda name: name.strip().lstrip("/"))]
AnySettings = TypeVar("AnySettings", bound="Settings")


def _is_path_or_none(value: object) -> bool:
    return value is None or isinstance(value, os.PathLike)


def _check_crop(box: tuple[float, ...]) -> tuple[float, ...]:
    x0, y0, x1, y1 = box
    if min(box) < 0 or max(box) > 1 or min(x1 - x0, y1 - y0) < MIN_CROP_FRACTION:
        raise ValueError(
            f"expected [x0, y0, x1, y1] as fractions of the image, at least {MIN_CROP_FRACTION} "
            f"wide and high; got {list(box)}"
        )
    return box


def _check_head_size(size: int) -> int:
    if 0 < size < MIN_HEAD_SIZE:
        raise ValueError(f"expected 0 or at least {MIN_HEAD_SIZE} pixels; got {size}")
    return size


def split_prompt_variants(cue: str) -> list[str]:
    """Split a cue at "|" and normalize whitespace. The first variant is the cue's name."""
    return [" ".join(variant.split()) for variant in cue.split("|") if variant.strip()]


def parse_cues(text: str) -> list[str]:
    """Split comma- or newline-separated cues. Raises ValueError for duplicates or too many."""
    cues = [
        variants for entry in re.split("[,\n]", text) if (variants := split_prompt_variants(entry))
    ]
    if (variant_count := sum(map(len, cues))) > MAX_PROMPT_VARIANTS:
        raise ValueError(
            f"expected at most {MAX_PROMPT_VARIANTS} prompt variants; got {variant_count}"
        )
    for name, count in Counter(variants[0] for variants in cues).items():
        if count > 1:
            raise ValueError(f"duplicate cue '{name}'; cue names must be unique")
    return [" | ".join(variants) for variants in cues]


def _join_cues(cues: object) -> object:
    if not isinstance(cues, list | tuple):
        return "" if cues is None else cues  # ROS reads `cues: []` as None
    if any(isinstance(cue, bool) for cue in cues):
        raise ValueError(f"got {cues}; quote words that YAML reads as booleans, such as on and no")
    return ",".join(map(str, cues))


# A ROS parameter cannot default to an empty list.
CueText = Annotated[
    str,
    BeforeValidator(_join_cues),
    AfterValidator(lambda text: ", ".join(parse_cues(text))),
]


class Settings(ConfigModel):
    """The settings of a `Pipeline`. Those with `DYNAMIC_MARKER` can change between frames."""

    model: NameOrPath = Field(
        default="auto",
        description="Gaze model: a name from `gaze models list` or the path of a model card. "
        "auto selects gazelle on a GPU once it is downloaded, otherwise lite.",
    )
    weights: PathText = Field(
        default="", description="Path of a weights file that overrides the gaze model card's."
    )
    detector: NameOrPath = Field(
        default="auto",
        description="Head detector: a built-in name or the path of a model card. auto is lite.",
    )
    head_model: NameOrPath = Field(
        default="auto",
        description="Estimates direction and eye contact from each head crop, at any distance: a "
        "built-in name, the path of a model card, or none. auto selects the gaze model if it "
        "can, otherwise lite.",
    )
    eye_model: NameOrPath = Field(
        default="auto",
        description="Reads head pose, eyelids and irises of near faces: a built-in name, the path "
        "of a model card, or none. auto selects mediapipe.",
    )
    object_model: NameOrPath = Field(
        default=NO_MODEL,
        description="Detects and names objects that people may look at: a built-in name such as "
        "detr, the path of a model card, or none.",
    )
    depth_model: NameOrPath = Field(
        default="auto",
        description="Depth estimator for frames without depth, if the gaze model needs it: a "
        "built-in name or the path of a model card. auto selects zoedepth for fov3d, otherwise "
        "midas. camera uses measured depth only.",
    )
    pose_model: NameOrPath = Field(
        default="vitpose",
        description="Body pose estimator, if the gaze model uses skeletons: a built-in name, the "
        "path of a model card, or none.",
    )
    backend: Literal["auto", "tensorrt", "cuda", "openvino", "torch"] = Field(
        default="auto",
        description="Inference backend. auto selects the first available of tensorrt, cuda and "
        "openvino. torch is the slow CPU reference.",
    )
    precision: Literal["auto", "half", "float32"] = Field(
        default="auto",
        description="Inference precision. auto selects the fastest that preserves the outputs; "
        "half excludes int8.",
    )
    threads: int = Field(
        default=0, ge=0, le=256, description="Number of CPU inference threads; 0 uses all cores."
    )
    regions: PathText = Field(
        default="", description="Path of a YAML file of named regions that people may look at."
    )
    target_frame: FrameName = Field(
        default="",
        description="A tf frame, such as base_link or map, in which heads, gaze rays and targets "
        "are also given.",
    )
    rotation: Literal[0, 90, 180, 270] = Field(
        default=0,
        description="Clockwise rotation in degrees that makes the image upright. Results stay in "
        "the input image's pixels.",
    )
    encoding: str = Field(
        default="",
        description="Overrides the encoding that raw images declare, for a driver that mislabels "
        "its pixels. For example yuv422_yuy2, bgr8 or bayer_rggb8.",
    )
    crop: Annotated[tuple[float, float, float, float], AfterValidator(_check_crop)] = Field(
        default=FULL_IMAGE,
        description="The part of the image to use, as x0, y0, x1 and y1 from 0 to 1, such as one "
        "half of side-by-side stereo. Results stay in the input image's pixels.",
    )
    panorama: Literal["auto", "none", "wide", "360"] = Field(
        default="auto",
        description="wide and 360 estimate gaze in a view around each person, and 360 wraps at "
        "the seam. Without camera info, auto selects 360 for 2:1 images of 2880 pixels or more, "
        "and wide above 2.5:1.",
    )
    audio_rate: int = Field(
        default=16000,
        ge=AUDIO_RATES[0],
        le=AUDIO_RATES[1],
        description="Sample rate in Hz, for audio without format metadata.",
    )
    audio_channels: int = Field(
        default=1,
        ge=1,
        le=MAX_AUDIO_CHANNELS,
        description="Channel count, for audio without format metadata.",
    )
    audio_encoding: Literal["s16le", "s24le", "s32le", "f32le", "u8", "mp3"] = Field(
        default="s16le", description="Sample encoding, for audio without format metadata."
    )
    microphones: PathText = Field(
        default="",
        description="Path of a YAML file with the microphone array's geometry. Enables voice "
        "bearings.",
    )
    imu_rotation: tuple[float, float, float] = Field(
        default=(0.0, 0.0, 0.0),
        description="The IMU's roll, pitch and yaw in degrees, in the camera's body frame: x "
        "forward, y left, z up. All zeros takes them from tf, if it has them.",
    )
    ego: bool = Field(default=False, description="Also estimate the camera wearer's gaze.")
    ego_model: NameOrPath = Field(
        default="ego-prior",
        description="Egocentric gaze model: a built-in name or the path of a model card.",
    )
    ego_weights: PathText = Field(
        default="", description="Path of a weights file that overrides the ego_model card's."
    )
    cues: CueText = Field(
        default="",
        description="Comma-separated text prompts to score for each person, such as: reaching, "
        "on the phone.",
    )
    cue_model: NameOrPath = Field(
        default="auto",
        description="Vision-language model for cues: a built-in name or the path of a model card. "
        "auto selects the one that the gaze model was trained with, otherwise clip.",
    )
    privacy: bool = Field(
        default=False, description="Keep camera pixels out of every topic, file and report."
    )
    cue_period: Annotated[float, DYNAMIC_MARKER] = Field(
        default=1.0, ge=0, le=3600, description="Minimum interval between cue updates, in seconds."
    )
    object_period: Annotated[float, DYNAMIC_MARKER] = Field(
        default=1.0,
        ge=0,
        le=3600,
        description="Minimum interval between runs of object_model, in seconds.",
    )
    object_threshold: Annotated[float, DYNAMIC_MARKER] = Field(
        default=0.5, ge=0.05, le=1, description="Minimum score of an object from object_model."
    )
    min_head_size: Annotated[int, AfterValidator(_check_head_size), DYNAMIC_MARKER] = Field(
        default=0,
        ge=0,
        le=16384,
        description="Size in pixels of the smallest head to search for. 0 selects 24, and more in "
        "proportion for images over 1920 pixels. Lowering it costs time and adds false positives.",
    )
    head_threshold: Annotated[float, DYNAMIC_MARKER] = Field(
        default=0.5,
        ge=0.05,
        le=1,
        description="Minimum detection score that starts a track. Raising it misses heads; "
        "lowering it adds false positives.",
    )
    in_frame_threshold: Annotated[float, DYNAMIC_MARKER] = Field(
        default=0.5, ge=0, le=1, description="Minimum in_frame score for target_valid."
    )
    eye_contact_threshold: Annotated[float, DYNAMIC_MARKER] = Field(
        default=0.5,
        ge=0,
        le=1,
        description="Minimum eye_contact score for looks_at_robot.",
    )
    relation_threshold: Annotated[float, DYNAMIC_MARKER] = Field(
        default=0.2,
        ge=0.01,
        le=1,
        description="Minimum score for looking_at_head and looking_at_object.",
    )
    shared_attention_threshold: Annotated[float, DYNAMIC_MARKER] = Field(
        default=0.5,
        ge=0,
        le=1,
        description="Minimum score for shared_attention on a target that is no head or object.",
    )
    engagement_distance: Annotated[float, DYNAMIC_MARKER] = Field(
        default=2.5,
        ge=0.1,
        le=60,
        description="Maximum distance from the camera at which a person can be engaged, in meters.",
    )
    require_liveness: Annotated[bool, DYNAMIC_MARKER] = Field(
        default=True,
        description="Only a head that has moved or blinked can be engaged. Disable it to test "
        "with photos.",
    )
    event_start_delay: Annotated[float, DYNAMIC_MARKER] = Field(
        default=0.3,
        ge=0,
        le=60,
        description="Seconds that a confident relation must hold to start an event. Raising it "
        "misses glances.",
    )
    event_end_delay: Annotated[float, DYNAMIC_MARKER] = Field(
        default=0.8,
        ge=0,
        le=60,
        description="Seconds that a relation must be absent to end its event. Raising it merges "
        "consecutive events.",
    )
    max_people: Annotated[int, DYNAMIC_MARKER] = Field(
        default=64,
        ge=1,
        le=MAX_PEOPLE,
        description="Maximum number of detected heads per frame; the largest are kept. Each adds "
        "latency.",
    )
    track_timeout: Annotated[float, DYNAMIC_MARKER] = Field(
        default=2.0,
        ge=0,
        le=60,
        description="Seconds that an undetected person keeps their id. Raising it risks assigning "
        "the id to another person.",
    )
    smoothing: Annotated[bool, DYNAMIC_MARKER] = Field(
        default=True, description="Filter boxes, targets and scores over time."
    )

    def with_overrides(self: AnySettings, **changes: Any) -> AnySettings:
        """Return a validated copy with `changes` applied. Raises GazeError for an invalid one."""
        try:
            return self.model_validate(self.model_dump() | self.normalize_keys(changes))
        except ValueError as error:
            cause = format_validation_error(error) if isinstance(error, ValidationError) else error
            raise GazeError(f"bad setting: {cause}") from None

    def list_files(self) -> list[Path]:
        """Return the existing files that the path settings name."""
        return list(self._find_files().values())

    def with_absolute_paths(self: AnySettings) -> AnySettings:
        """Return a copy that does not depend on the working directory."""
        return self.with_overrides(
            **{name: path.absolute() for name, path in self._find_files().items()}
        )

    def _find_files(self) -> dict[str, Path]:
        paths = {name: Path(getattr(self, name)).expanduser() for name in PATH_SETTINGS}
        return {name: path for name, path in paths.items() if path.is_file()}

    @classmethod
    def is_live(cls, name: str) -> bool:
        """Return whether the setting `name` can change between frames."""
        return DYNAMIC_MARKER in cls.model_fields[name].metadata


class NodeSettings(Settings):
    """`Settings` plus the parameters that only a ROS node has."""

    autostart: bool = Field(
        default=True, description="Configure and activate without a lifecycle manager."
    )
    every_frame: bool = Field(
        default=False,
        description="Queue frames instead of processing only the newest, for tests with bag "
        "playback. Latency can grow large.",
    )


NO_TOPIC = "none"


def _make_topic_field(label: str) -> Any:
    return Field(
        default=None, description=f"A bag's {label} topic, or {NO_TOPIC}. Default: auto-detected."
    )


class TopicSelection(ConfigModel):
    """The topics to read from a bag. None selects automatically, and `NO_TOPIC` disables."""

    topic: str | None = Field(default=None, description="A bag's image topic, if it has several.")
    camera_info_topic: str | None = _make_topic_field("camera info")
    depth_topic: str | None = _make_topic_field("depth")
    objects_topic: str | None = _make_topic_field("objects")
    audio_topic: str | None = _make_topic_field("audio")
    imu_topic: str | None = _make_topic_field("IMU")
    depth_info_topic: str | None = _make_topic_field("depth camera info")
    tf_topic: str | None = _make_topic_field("tf")
    tf_static_topic: str | None = _make_topic_field("static tf")

    def images_only(self, *, with_sound: bool = False) -> "TopicSelection":
        """Return a copy with every topic disabled except images and, optionally, audio."""
        enabled = self.model_dump(include={"topic", "audio_topic"} if with_sound else {"topic"})
        return TopicSelection(**dict.fromkeys(TopicSelection.model_fields, NO_TOPIC) | enabled)

    def get_topic(self, role: str) -> str | None:
        """Return the topic selected for `role`, such as "image" or "depth"."""
        return self.topic if role == "image" else getattr(self, f"{role}_topic")

    def is_disabled(self, role: str) -> bool:
        """Return whether the topic for `role` is disabled."""
        return (self.get_topic(role) or "").lower() == NO_TOPIC

    @staticmethod
    def get_flag(role: str) -> str:
        """Return the command-line flag that selects the topic for `role`."""
        return "--topic" if role == "image" else f"--{role.replace('_', '-')}-topic"
