"""Opens any supported input as one stream of frames."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gaze_perception.config.settings import TopicSelection
from gaze_perception.errors import BadFrameError, GazeError
from gaze_perception.io import images, video
from gaze_perception.io.directories import list_directory, log_skipped_paths
from gaze_perception.io.heif import is_heif
from gaze_perception.io.prefetch import prefetch
from gaze_perception.io.rosbag.metadata import is_bag, list_bag_files
from gaze_perception.io.video_integrity import scan_video
from gaze_perception.io.webcam import read_webcam_frames
from gaze_perception.types import Frame

logger = logging.getLogger(__name__)

MAX_LOGGED_FRAME_ERRORS = 5


@dataclass
class FrameSource:
    """An iterable of valid frames that counts the invalid ones.

    Attributes:
        name: The input as the user specified it.
        frames: The frames, with an error in place of each invalid one.
        length: The expected frame count, or None if it is unknown.
        files: The files that are read; empty for a webcam.
        is_bag: Whether the stamps and frame ids come from ROS messages.
        bad_frames: The number of frames dropped so far.
        missing_frame_count: The number of frames that a damaged container has lost. It is added to
            `bad_frames` when iteration ends.
    """

    name: str
    frames: Iterator[Frame | BadFrameError]
    length: int | None = None
    files: list[Path] = field(default_factory=list)
    is_bag: bool = False
    bad_frames: int = 0
    missing_frame_count: int = 0

    def __iter__(self) -> Iterator[Frame]:
        frame_count = 0
        # A webcam's frame would only age while it waits.
        for frame in prefetch(self.frames) if self.files else self.frames:
            frame_count += 1
            if isinstance(frame, Frame):
                yield frame
            else:
                self.drop(frame)
        if self.bad_frames == frame_count:
            raise GazeError(f"{self.name} has no readable frame")
        self.bad_frames += self.missing_frame_count

    def drop(self, error: BadFrameError) -> None:
        """Count and log an invalid frame. Raises `error` if the source is a single image."""
        if self.length == 1 and not self.is_bag:
            raise error
        self.bad_frames += 1
        if self.bad_frames <= MAX_LOGGED_FRAME_ERRORS:
            logger.warning("Dropped a frame: %s", error)


def open_source(
    name: str | Path,
    topics: TopicSelection | None = None,
    *,
    encoding: str = "",
    opened_separately: Collection[Path] = (),
) -> FrameSource:
    """Open a video, an image, a directory of images, a bag or a webcam.

    Args:
        name: A path, or a webcam's index or device path.
        topics: The bag topics to read; by default they are selected automatically. Disabling audio
            also applies to a video.
        encoding: Replaces the encoding that a bag's raw images declare.
        opened_separately: Entries of the directory `name` that the caller reads itself. Any other
            unread entry is logged as skipped.

    Raises:
        GazeError: The input does not exist, has an unsupported format or has ambiguous topics.
    """
    name, path = str(name), Path(name).expanduser()
    if (name.isdecimal() and not path.exists()) or path.is_char_device():
        return FrameSource(name, read_webcam_frames(name))
    if not path.exists():
        raise GazeError(f"{name} does not exist")
    path = find_only_bag(path) or path
    files = list_recording_files(path)
    if is_bag(path):
        from gaze_perception.io.rosbag.reading import BagReader  # its typestore loads slowly

        bag = BagReader(path, topics or TopicSelection(), encoding)
        _log_unread_entries(path, [*files, *opened_separately], "not part of the bag")
        return FrameSource(name, bag.read_frames(), bag.frame_count, files, is_bag=True)
    if path.is_dir() or images.is_image_file(path) or (path.is_file() and is_heif(path)):
        if not files:
            raise GazeError(f"the directory {name} contains no images and no bag")
        reason = "not a supported image; videos and bags are read with --out DIRECTORY"
        _log_unread_entries(path, [*files, *opened_separately], reason)
        return FrameSource(name, images.read_image_frames(files), len(files), files)
    scan = scan_video(path)
    if scan.damage:
        logger.warning("%s is truncated or damaged: %s", path, scan.damage)
    frames = video.read_video_frames(path)
    if not (topics and topics.is_disabled("audio")):
        frames = video.attach_audio(frames, path)
    length = scan.packet_count or None
    return FrameSource(name, frames, length, files, missing_frame_count=scan.missing_frame_count)


def list_recording_files(recording: Path) -> list[Path]:
    """Return the files that make up `recording`: itself, a bag's files or a directory's images."""
    if not recording.is_dir():
        return [recording]
    if is_bag(recording):
        return list_bag_files(recording)
    return [bag] if (bag := find_only_bag(recording)) else images.list_images(recording)


def find_only_bag(directory: Path) -> Path | None:
    """Return the bag file that is the only media in `directory`, whatever either is named."""
    if not directory.is_dir() or is_bag(directory):
        return None
    entries = list_directory(directory)
    if any(path.is_dir() or images.is_image_file(path) or video.is_video(path) for path in entries):
        return None
    bags = list(filter(is_bag, entries))
    return bags[0] if len(bags) == 1 else None


def _log_unread_entries(path: Path, read_paths: list[Path], reason: str) -> None:
    if path.is_dir():
        excluded = {*read_paths, *(parent for file in read_paths for parent in file.parents)}
        unread_paths = (entry for entry in list_directory(path) if entry not in excluded)
        log_skipped_paths(path, unread_paths, reason)
