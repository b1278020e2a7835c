"""Serialized messages from a topic or a bag, and their assignment to images."""

import struct
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gaze_perception.messages.tf import read_transforms
from gaze_perception.messages.to_ros import VIDEO_TYPES, Message
from gaze_perception.sensors.transforms import TransformBuffer, TransformTree

MESSAGE_CACHE_SIZE = 32  # messages of each optional input
STREAM_CACHE_SIZE = 2000  # audio, IMU or tf messages: 2 s at 1 kHz
# A stream message further than this from an image's stamp is on another clock or too late.
MAX_STAMP_OFFSET_SECONDS = 1.0
# How long an image waits for late optional inputs, in replay and with every_frame.
SYNC_TIMEOUT_SECONDS = 0.25
MAX_DELAYED_IMAGES = 12  # so that fast playback does not overflow MESSAGE_CACHE_SIZE


@dataclass(frozen=True)
class SerializedMessage:
    """A CDR-serialized message. Most are skipped, so deserialization is deferred."""

    data: bytes
    deserializer: Callable[[bytes], Message]
    time: float
    """When it was received or recorded, in seconds."""
    has_header: bool = True
    topic: str = ""
    type_name: str = ""
    decoded_bytes: int = 0
    """The memory that `deserializer` holds in addition to `data`."""

    @property
    def is_video_type(self) -> bool:
        return self.type_name in VIDEO_TYPES

    @property
    def image_format(self) -> str:
        """The `format` of a CompressedImage, and otherwise an empty string."""
        if not self.type_name.endswith("/CompressedImage"):
            return ""
        return self._read_string(self._read_string(12)[1])[0]

    @cached_property
    def stamp(self) -> float:
        """The header's stamp in seconds, or 0 without a header."""
        if len(self.data) < 12 or not self.has_header:
            return 0.0
        sec, nanosec = struct.unpack_from("<iI" if self.data[1] else ">iI", self.data, 4)
        return sec + nanosec / 1e9

    @cached_property
    def frame_id(self) -> str:
        return self._read_string(12)[0] if self.has_header else ""

    @property
    def effective_stamp(self) -> float:
        """The stamp, or `time` if the driver sets none."""
        return self.stamp or self.time

    def get_effective_stamp(self, image: "SerializedMessage") -> float:
        """Return the stamp on the clock of `image`, by arrival time if either has no stamp."""
        return (
            self.stamp
            if self.stamp and image.stamp
            else image.effective_stamp + self.time - image.time
        )

    def deserialize(self) -> Message:
        return self.deserializer(self.data)

    def _read_string(self, offset: int) -> tuple[str, int]:
        """Return the string at `offset`, and the aligned offset after it."""
        if len(self.data) < offset + 4:
            return "", offset
        (length,) = struct.unpack_from("<I" if self.data[1] else ">I", self.data, offset)
        text = bytes(self.data[offset + 4 : offset + 4 + length]).rstrip(b"\0")
        return text.decode(errors="replace"), offset + 4 + length + -length % 4


class SynchronizedMessages(NamedTuple):
    """An image, the nearest message of each other input, and what is new on each stream."""

    image: SerializedMessage
    heads: Message = None
    camera_info: SerializedMessage | None = None
    depth: SerializedMessage | None = None
    objects: SerializedMessage | None = None
    audio_info: SerializedMessage | None = None
    audio: Sequence[SerializedMessage] = ()
    imu: Sequence[SerializedMessage] = ()
    depth_info: SerializedMessage | None = None
    transforms: TransformTree = TransformTree({}, {})


class MessageCache:
    """Recent messages of the optional inputs. An input that stops never blocks the camera."""

    NEAREST_INPUTS, STREAM_INPUTS = ("camera_info", "depth", "objects"), ("audio", "imu")
    INFO_INPUTS, TF_INPUTS = ("audio_info", "depth_info"), ("tf", "tf_static")
    INPUT_NAMES = (*NEAREST_INPUTS, *INFO_INPUTS, *STREAM_INPUTS, *TF_INPUTS)

    def __init__(self) -> None:
        sizes = dict.fromkeys((*self.NEAREST_INPUTS, *self.INFO_INPUTS), MESSAGE_CACHE_SIZE)
        sizes |= dict.fromkeys((*self.STREAM_INPUTS, "tf"), STREAM_CACHE_SIZE)
        self._queues = {name: deque[SerializedMessage](maxlen=size) for name, size in sizes.items()}
        self._transforms = TransformBuffer()

    def add_message(self, name: str, message: SerializedMessage) -> None:
        """Store a message of the input `name`, evicting the oldest if the cache is full."""
        if name == "tf_static":
            for child, sample in read_transforms(message.data):
                self._transforms.add_static_sample(child, sample)
            return
        self._queues[name].append(message)

    def synchronize(self, messages: SynchronizedMessages) -> SynchronizedMessages:
        """Add each input's nearest message, and consume the streams up to the image's stamp."""
        image = messages.image

        def find_nearest(name: str) -> SerializedMessage | None:
            def get_time_offsets(message: SerializedMessage) -> tuple[float, float]:
                return abs(message.effective_stamp - image.effective_stamp), abs(
                    message.time - image.time
                )

            # A copy, since a node's executor appends while its worker iterates.
            return min(self._queues[name].copy(), key=get_time_offsets, default=None)

        info = find_nearest("camera_info")
        if info and info.stamp != image.stamp:  # a calibration holds until the next one
            infos = reversed(self._queues["camera_info"].copy())
            info = next((message for message in infos if message.time <= image.time), None)
        return messages._replace(
            camera_info=info,
            depth=find_nearest("depth"),
            objects=find_nearest("objects"),
            audio_info=find_nearest("audio_info"),
            audio=list(self._take_until(image, "audio")),
            imu=list(self._take_until(image, "imu")),
            depth_info=find_nearest("depth_info"),
            transforms=self._take_transforms(image),
        )

    def _take_transforms(self, image: SerializedMessage) -> TransformTree:
        queue = self._queues["tf"]
        for _ in range(len(queue)):
            message = queue.popleft()
            for child, sample in read_transforms(message.data):
                self._transforms.add_sample(child, sample, message.time)
        return self._transforms.take_snapshot(image.stamp or None, image.time)

    def _take_until(self, image: SerializedMessage, stream: str) -> Iterator[SerializedMessage]:
        queue = self._queues[stream]
        while queue:
            age_seconds = image.effective_stamp - queue[0].get_effective_stamp(image)
            if not (
                0 <= age_seconds <= MAX_STAMP_OFFSET_SECONDS
                or (abs(age_seconds) > MAX_STAMP_OFFSET_SECONDS and queue[0].time <= image.time)
            ):
                return
            yield queue.popleft()


class DelayQueue:
    """Delays each image, so that the messages matched to it do not depend on inference time."""

    def __init__(self, cache: MessageCache) -> None:
        self._cache = cache
        self._queue: deque[SynchronizedMessages] = deque()

    def add(self, messages: SynchronizedMessages) -> None:
        self._queue.append(messages)

    def pop_due_frames(self, now: float) -> Iterator[SynchronizedMessages]:
        """Remove and yield the frames whose delay has elapsed at `now`, synchronized."""
        while self._queue and (
            abs(now - self._queue[0].image.time) > SYNC_TIMEOUT_SECONDS
            or len(self._queue) > MAX_DELAYED_IMAGES
        ):
            yield self._cache.synchronize(self._queue.popleft())
