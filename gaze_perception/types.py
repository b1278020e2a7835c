"""Frames and results. Coordinates are pixels of the input image, x right and y down."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Point = tuple[float, float]
Point3 = tuple[float, float, float]
Box = tuple[float, float, float, float]
Phase = Literal["start", "ongoing", "end"]
EyeStatus = Literal["open", "closed", "covered", "too_small", "turned_away", "no_face"]
"""The state of the eyes or, from `covered` on, why they could not be read."""

EngagementState = Literal["approaching", "passing", "present", "engaged", "leaving"]
Liveness = Literal["live", "unconfirmed", "flat", "wrong_size"]
"""Whether a head has moved or blinked as a person does or, from `flat` on, why it is a picture."""
SPEAKING_THRESHOLD = 0.5

Modality = Literal["image", "depth", "pose"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)
PAIRED_BODY_PARTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
KEYPOINTS = (
    "nose",
    *(f"{side}_{part}" for part in PAIRED_BODY_PARTS for side in ("left", "right")),
)
"""The COCO keypoints, in COCO order."""


def make_blank_image(rgb: Array) -> Array:
    """Return a gray image of the shape of `rgb`: a read-only view that takes no memory."""
    return np.broadcast_to(np.uint8(96), rgb.shape)


class RelationKind:
    """The kinds of relation and event. The last two are events only."""

    LOOKING_AT_HEAD: Final = "looking_at_head"
    MUTUAL_GAZE: Final = "mutual_gaze"
    SHARED_ATTENTION: Final = "shared_attention"
    EYE_CONTACT: Final = "eye_contact"
    LOOKING_AT_OBJECT: Final = "looking_at_object"
    JOINT_ATTENTION: Final = "joint_attention"
    ENGAGED: Final = "engaged"
    ADDRESSING_ROBOT: Final = "addressing_robot"
    ALL: Final = (
        EYE_CONTACT,
        LOOKING_AT_HEAD,
        MUTUAL_GAZE,
        LOOKING_AT_OBJECT,
        SHARED_ATTENTION,
        JOINT_ATTENTION,
        ENGAGED,
        ADDRESSING_ROBOT,
    )


@dataclass(frozen=True)
class Region:
    """An object, or a named part of the image."""

    name: str
    box: Box


@dataclass(frozen=True, eq=False)
class Region3d:
    """A named cuboid."""

    name: str
    pose: Array
    """The 4 x 4 pose of its center in the optical frame."""
    size: Point3
    """Meters along its own axes."""


@dataclass(frozen=True)
class AudioChunk:
    """A chunk of an audio stream. A format field that is None is taken from the settings."""

    data: bytes
    stamp: float
    encoding: str | None = None
    rate: int | None = None
    channels: int | None = None
    has_ended: bool = False
    """Whether `stamp` is the time of its last sample, instead of its first."""


class CameraProjection(Protocol):
    """What the stages need of a camera's intrinsics. `sensors.camera.CameraModel` implements it."""

    @property
    def calibrated(self) -> bool:
        """False if the intrinsics are assumed rather than measured."""

    def rays(self, pixels: Array) -> Array:
        """Return the point at z = 1 on the ray of each of the N x 2 `pixels`."""

    def grid(self, size: tuple[float, float], columns: int, rows: int) -> tuple[Array, Array]:
        """Return a grid's cell centers, N x 2 and normalized to [0, 1], and their 3 x N rays."""

    def rotate_pixels(self, pixels: Array, rotation: Array, /) -> Array:
        """Return where `pixels` move when their rays are multiplied by the 3 x 3 `rotation`."""

    def project_points(self, points: Array, size: Sequence[int]) -> Array:
        """Return the pixel of each of the N x 3 `points`, clipped to an image of `size`."""


class Transforms(Protocol):
    """The tf tree at a frame's stamp. `sensors.transforms.TransformTree` implements it."""

    def list_ancestors(self, frame: str) -> list[str]:
        """Return `frame`, its parent and so on, up to the root."""

    def look_up_pose(self, frame: str, reference: str) -> Array:
        """Return the 4 x 4 pose of `frame` in `reference`, or raise `TransformError`."""


@dataclass(frozen=True)
class Frame:
    """One image and the sensor data that belongs to it."""

    rgb: Array
    """H x W x 3 uint8."""
    stamp: float
    """Capture time in seconds."""
    source: str = ""
    frame_id: str = "camera"
    standalone: bool = False
    """True for a single image, into which no track or event continues."""
    depth: Array | None = None
    """Aligned with `rgb`, at any resolution: uint16 millimeters or float meters."""
    camera: CameraProjection | None = None
    objects: Sequence[Region] = ()
    sounds: Sequence[AudioChunk] = ()
    """The audio received since the previous frame."""
    imu: Array | None = None
    """Samples since the previous frame, N x 7: stamp, then rad/s and m/s² in the IMU's axes."""
    skeletons: Array | None = None
    """People x `KEYPOINTS` x (x, y, score), which replace pose estimation."""
    withheld: bool = False
    """Whether `privacy` has replaced `rgb` with a blank image."""
    transforms: Transforms | None = None
    imu_mounting: Array | None = None
    """The 3 x 3 rotation from the axes of `imu` to the optical frame, if tf has it."""

    def without_pixels(self) -> "Frame":
        """Return a copy whose image is blank."""
        return replace(self, rgb=make_blank_image(self.rgb), withheld=True)


@dataclass(frozen=True)
class HeadPose:
    """A head's orientation in radians, about its own axes of REP-103: x forward, y left, z up.

    All are zero for an upright face that points against the camera's optical axis.
    """

    yaw: float
    """Positive when the person turns to their own left, which is the image's right."""
    pitch: float
    """Positive downwards."""
    roll: float
    """Positive when the head tilts to the person's right shoulder."""


@dataclass(frozen=True)
class Eyes:
    """Both eyes. While they are closed, only `openness` is known."""

    openness: float
    """From 0 for shut to 1 for wide open."""
    yaw: float | None = None
    """Radians relative to the head, with the signs of `HeadPose`, like `pitch`."""
    pitch: float | None = None
    direction: Point3 | None = None
    """The line of sight, which combines head and eyes: a unit vector in the optical frame."""
    uncertainty: float | None = None
    """The expected angular error of `direction`, in radians."""


@dataclass(frozen=True)
class Face:
    """The eye stage's result for one head. The first three fields are as in `Person`."""

    eye_status: EyeStatus | None = None
    head_pose: HeadPose | None = None
    eyes: Eyes | None = None
    direction: Point3 | None = None
    """`eyes.direction` or, if that is unknown, the direction that the face points in."""
    uncertainty: float | None = None
    """The expected angle between `direction` and the line of sight, in radians."""


@dataclass(frozen=True)
class GazeEstimate:
    """The unfiltered prediction for one head in one frame. The fields are as in `Person`."""

    target: Point
    confidence: float
    direction: Point | None
    in_frame: float | None
    eye_contact: float | None
    heatmap: Array = field(repr=False, compare=False)
    towards: float | None = None
    """Cosine of the head's angle from the camera: 1 facing it, -1 facing away."""
    modality_weights: dict[str, float] | None = None
    face: Face = Face()
    glance_heatmap: Array | None = field(default=None, repr=False, compare=False)
    """`heatmap` weighted by the eyes' direction, if a glance has moved `target`."""
    is_in_frame_conditional: bool = False
    """Whether `in_frame` presumes that there is no eye contact."""

    @property
    def in_frame_or_one(self) -> float:
        return 1.0 if self.in_frame is None else self.in_frame


@dataclass(frozen=True)
class Cues:
    """A vision-language model's outputs for one person, by cue name."""

    stamp: float
    """The stamp of the frame that was scored."""
    values: dict[str, float]
    """Raw outputs: a cosine similarity, or a VQA model's probability of yes."""
    scores: dict[str, float | None]
    """Standard deviations above the cue's mean. None until two people have been scored."""


@dataclass(frozen=True)
class WorldGaze:
    """A person in the target frame, in meters, m/s and radians."""

    frame: str
    head: Point3
    target: Point3 | None
    """Known with depth, and for a look at a head or a 3D region. None during eye contact."""
    direction: Point3 | None
    """A unit vector from `head`: to the target or the camera, else from the eyes or head."""
    velocity: Point3 | None
    """Along the axes of `frame`, without the robot's own motion even if `frame` moves."""
    is_estimate: bool
    """Whether `head`, or a head that is the `target`, is located by its size and not by depth."""
    head_uncertainty: float
    """The standard deviation of `head` along the line to the camera."""
    direction_uncertainty: float
    """The expected angular error of `direction`."""


@dataclass(frozen=True)
class Engagement:
    """A person's engagement with the robot. Vectors are in the optical frame."""

    state: EngagementState
    """`engaged` exactly while that event is ongoing; otherwise it describes the motion."""
    score: float
    """The lowest of attention, nearness and stillness, from 0 to 1; 0 for a picture."""
    attention: float
    """On the robot or one of its regions, from 0 to 1."""
    distance: float
    """From the camera, in meters."""
    distance_uncertainty: float
    """The standard deviation of `distance`."""
    is_estimate: bool
    """Whether `distance` and `position` come from the head's size and not from depth."""
    position: Point3
    velocity: Point3 | None
    """In m/s, without the robot's own motion. None at the start of a track."""
    liveness: Liveness


@dataclass(frozen=True)
class Person:
    """One tracked head and its gaze. `None` means unknown."""

    id: int
    box: Box
    head_score: float | None
    """The detector's score; None for a box that the caller supplied."""
    target: Point
    """The most likely gaze target inside the image. Act on it only when `target_valid`."""
    confidence: float
    """The probability that an in-frame target is within 0.1 image sizes of `target`."""
    target_valid: bool
    looks_at_robot: bool
    in_frame: float | None
    eye_contact: float | None
    direction: Point | None
    """A unit vector in the image plane, also when the target is outside the image."""
    heatmap: Array = field(repr=False, compare=False)
    speaking: float | None = None
    head_3d: Point3 | None = None
    target_3d: Point3 | None = None
    direction_3d: Point3 | None = None
    """A unit vector from `head_3d`: to the target or the camera, else from the eyes or head."""
    modality_weights: dict[str, float] | None = None
    """A multimodal model's attention weights for image, depth and pose. They sum to one."""
    cues: Cues | None = None
    """The latest cues, which may be from an earlier frame."""
    eye_status: EyeStatus | None = None
    """Unless it is `open` or `closed`, `eye_contact` comes from the head alone."""
    head_pose: HeadPose | None = None
    eyes: Eyes | None = None
    direction_3d_uncertainty: float | None = None
    """The expected angular error of `direction_3d`, in radians."""
    world: WorldGaze | None = None
    """None without `target_frame`, and while its transform is missing."""
    engagement: Engagement | None = None

    @property
    def focus_3d(self) -> Point3 | None:
        """The end of the gaze ray: `target_3d`, or the camera during eye contact."""
        return (0.0, 0.0, 0.0) if self.looks_at_robot else self.target_3d

    @property
    def in_frame_or_one(self) -> float:
        return 1.0 if self.in_frame is None else self.in_frame

    @property
    def center(self) -> Point:
        x0, y0, x1, y1 = self.box
        return (x0 + x1) / 2, (y0 + y1) / 2


@dataclass(frozen=True)
class Relation:
    """A gaze relation in one frame. `kind` is one of `RelationKind.ALL`."""

    kind: str
    people: tuple[int, ...]
    """Ids in ascending order; for `looking_at_head`, the looker and then the person looked at."""
    score: float
    target: Point | None = None
    target_3d: Point3 | None = None
    object: str | None = None
    """The target's name, if it is an object."""
    looked_at: int | None = None
    """The target's id, if it is a head."""

    @property
    def actors(self) -> tuple[int, ...]:
        """The ids in `people` that are lookers."""
        return self.people[:1] if self.kind == RelationKind.LOOKING_AT_HEAD else self.people


@dataclass(frozen=True, kw_only=True)
class Event(Relation):
    """A relation that persists over time. Its score and target are the last ones observed."""

    id: int
    """The same for a start and its end."""
    phase: Phase
    start: float
    """The stamp at which the relation was first observed."""
    duration: float
    """Seconds from `start` to the last observation."""


@dataclass(frozen=True, eq=False)
class SocialScores:
    """A model's own probabilities, unsmoothed. Rows and columns follow `Attention.people`.

    A matrix that it was not trained for is None.
    """

    looking_at_head: Array | None
    """The probability that the row's person looks at the head of the column's person."""
    mutual_gaze: Array | None
    shared_attention: Array | None
    """The probability that both look at the same target. It need not be symmetric."""


@dataclass(frozen=True)
class VoiceActivity:
    """Speech from any source, in view or not."""

    probability: float
    bearing: float | None = None
    """Radians to the left of the optical axis. None without a microphone array or speech."""


@dataclass(frozen=True)
class EgoGaze:
    """Where the wearer of the camera looks."""

    target: Point
    confidence: float
    """The fraction of the heatmap's mass within 0.1 image sizes of `target`."""
    heatmap: Array = field(repr=False, compare=False)
    looked_at: int | None = None
    """The id of the head that contains `target`."""


@dataclass(frozen=True)
class Attention:
    """The result for one frame."""

    stamp: float
    width: int
    height: int
    people: list[Person]
    relations: list[Relation] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """The events that start or end in this frame."""
    ongoing: list[Event] = field(default_factory=list)
    """The events that have started and not ended."""
    objects: list[Region] = field(default_factory=list)
    social: SocialScores | None = field(default=None, repr=False, compare=False)
    """None unless the model has social outputs."""
    voice: VoiceActivity | None = None
    """None without audio."""
    ego: EgoGaze | None = None
    """None unless the `ego` setting is on."""
    has_new_cues: bool = False
    regions_3d: list[Region3d] = field(default_factory=list, compare=False)
    """The 3D regions whose frames tf knows. Those in view are also in `objects`."""
    target_frame: str = ""
    camera_pose: Array | None = field(default=None, repr=False, compare=False)
    """The optical frame's 4 x 4 pose in `target_frame`, if it is known."""
    transform_errors: list[str] = field(default_factory=list)
    """One message for each missing transform of `target_frame` or a 3D region."""
