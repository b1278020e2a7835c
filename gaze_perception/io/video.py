"""Decodes video files into upright frames with their presentation timestamps and audio."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
import numpy as np

from gaze_perception.errors import BadFrameError, GazeError
from gaze_perception.sensors.audio import make_audio_chunk
from gaze_perception.sensors.image import MAX_PIXELS, MAX_SIDE, check_size
from gaze_perception.types import Array, AudioChunk, Frame

logger = logging.getLogger(__name__)

VIDEO_SUFFIXES = (
    ".mp4 .mkv .mov .avi .webm .m4v .mpg .mpeg .vob .mts .m2ts .ts .wmv .asf .flv .ogv .3gp .3g2 "
    ".mxf .dv .gif .h264 .264 .h265 .265 .hevc .mjpeg .mjpg .y4m"
)
NOMINAL_FRAME_RATE = 30  # frames per second, for a stream without timestamps


def is_video(path: Path) -> bool:
    """Test the suffix, for directory searches. An explicitly named file may have any suffix."""
    return path.suffix.lower() in VIDEO_SUFFIXES.split()


def open_video(path: Path) -> av.container.InputContainer:
    """Open a container that has a video stream. The caller closes it.

    Raises:
        GazeError: `path` is unreadable, has no video stream or exceeds the image size limit.
    """
    try:
        container = av.open(
            str(path.absolute()),  # FFmpeg parses a relative path with a colon as a URL
            options={"max_pixels": str(MAX_PIXELS)},  # opening may already decode a frame
        )
    except av.FFmpegError as error:
        raise GazeError(f"{path} is not a readable video, image or bag: {error.strerror}") from None
    if not container.streams.video:
        container.close()
        raise GazeError(f"{path} has no video stream")
    codec = container.streams.video[0].codec_context
    try:
        check_size(codec.width, codec.height)
    except BadFrameError as error:
        container.close()
        raise GazeError(f"{path}: {error}") from None
    return container


def read_video_frames(path: Path) -> Iterator[Frame | BadFrameError]:
    """Yield upright RGB frames, and an error in place of each undecodable packet."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        frame_period = 1 / float(stream.guessed_rate or NOMINAL_FRAME_RATE)
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        stamp, has_logged_corruption = -frame_period, False
        for decoded in decode_packets(container.demux(stream)):
            if isinstance(decoded, av.FFmpegError):
                yield BadFrameError(f"{path} after {stamp:.2f} s: {decoded.strerror}")
                continue
            stamp = stamp + frame_period if decoded.time is None else decoded.time
            if decoded.is_corrupt and not has_logged_corruption:
                logger.warning(
                    "%s is damaged: the decoder concealed errors, first at %.2f s", path, stamp
                )
                has_logged_corruption = True
            yield Frame(_convert_for_display(decoded, pixel_aspect), stamp, str(path))


def _convert_for_display(decoded: Any, pixel_aspect: float) -> Array:
    """Return RGB with square pixels, rotated and mirrored by the frame's display matrix."""
    width = min(max(round(decoded.width * pixel_aspect), 1), MAX_SIDE)
    rgb = decoded.to_ndarray(format="rgb24", width=width, height=decoded.height)
    if not (side_data := decoded.side_data.get("DISPLAYMATRIX")):
        return np.ascontiguousarray(rgb)
    # A row (x, y) of the stored image is shown at (x, y) @ matrix.
    matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2]
    if abs(int(matrix[0, 1])) > abs(int(matrix[0, 0])):
        rgb, matrix = rgb.swapaxes(0, 1), matrix[::-1]
    x_step, y_step = np.where(matrix.diagonal() < 0, -1, 1)
    return np.ascontiguousarray(rgb[::y_step, ::x_step])


def attach_audio(
    frames: Iterator[Frame | BadFrameError], path: Path
) -> Iterator[Frame | BadFrameError]:
    """Give each frame the audio chunks of `path` that start no later than its stamp.

    The file is opened a second time, since a container may store audio far from its video packets.
    """
    chunks = _read_audio_chunks(path)
    next_chunk = next(chunks, None)
    for frame in frames:
        if isinstance(frame, Frame):
            due_chunks = []
            while next_chunk and next_chunk.stamp <= frame.stamp:
                due_chunks.append(next_chunk)
                next_chunk = next(chunks, None)
            frame = replace(frame, sounds=due_chunks)
        yield frame


def _read_audio_chunks(path: Path) -> Iterator[AudioChunk]:
    with open_video(path) as container:
        if not container.streams.audio:
            return
        end_time, has_warned = 0.0, False
        for decoded in decode_packets(container.demux(container.streams.audio[0])):
            if isinstance(decoded, av.FFmpegError) or decoded.format.packed.name == "s64":
                if not has_warned:
                    logger.warning("Skipped audio packets of %s that cannot be decoded", path)
                has_warned = True
                continue
            stamp = end_time if decoded.time is None else decoded.time
            end_time = stamp + decoded.samples / decoded.sample_rate
            samples = decoded.to_ndarray().T.ravel()  # interleaves planar and packed formats alike
            yield make_audio_chunk(
                samples, stamp, decoded.sample_rate, channels=decoded.layout.nb_channels
            )


def decode_packets(packets: Iterator[av.Packet]) -> Iterator[Any]:
    """Yield decoded frames, and an `av.FFmpegError` for each damaged packet or a damaged end."""
    try:
        for packet in packets:
            try:
                yield from packet.decode()
            except av.FFmpegError as error:
                yield error
    except av.FFmpegError as error:
        yield error
