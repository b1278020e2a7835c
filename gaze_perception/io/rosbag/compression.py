"""Decompresses a bag's files, chunks and messages."""

import bz2
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import lz4.frame

from gaze_perception.errors import GazeError
from gaze_perception.sensors.zstd_transport import ZSTD_MAGIC, zstd

DECOMPRESSORS = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}


def decompress_bytes(data: bytes, compression: str) -> bytes:
    """Decompress `data`; if it is truncated, return the part that can be decoded.

    Raises:
        KeyError: `compression` is not a known algorithm.
        ValueError: `data` is corrupt.
    """
    if compression in ("", "none"):
        return data
    try:
        return DECOMPRESSORS[compression]().decompress(data)
    except (zstd.ZstdError, RuntimeError, OSError) as error:
        raise ValueError(error) from None


def decompress_message(data: bytes) -> bytes:
    """Undo rosbag2's per-message compression. An uncompressed CDR message starts with 0x00."""
    return decompress_bytes(data, "zstd") if data.startswith(ZSTD_MAGIC) else data


@contextmanager
def decompress_file(path: Path) -> Iterator[Path]:
    """Yield `path`, or a temporary decompressed copy if its suffix is .zstd."""
    if path.suffix.lower() != ".zstd":
        yield path
        return
    with TemporaryDirectory(prefix="gaze-") as directory:
        decompressed_path = Path(directory) / path.stem
        try:
            with (
                zstd.open(path) as compressed_file,
                decompressed_path.open("wb") as file,
                suppress(EOFError),
            ):
                shutil.copyfileobj(compressed_file, file)
        except zstd.ZstdError as error:
            raise GazeError(f"cannot decompress {path}: {error}") from None
        yield decompressed_path
