"""Measures how well 24-pixel heads are found in 1080p frames.

    python scripts/small_heads.py HEADS_DIRECTORY BACKGROUND_DIRECTORY [MODEL]

Each frame is a mosaic of photos without people, with two `val` photos of HEADS_DIRECTORY's
labels.jsonl pasted in, scaled so that their median head is 24 pixels.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

from gaze_perception import Pipeline, geometry
from gaze_perception.io.images import list_images, read_image
from gaze_perception.types import Array

FRAME_COUNT = 12
HEAD_SIZE = 24
COUNTED_SIZES = (21, 28)  # of a box's longer side, in pixels
CELL_WIDTH, CELL_HEIGHT = 480, 360
MIN_IOU = 0.3


def make_frame(
    rows: list[dict], directory: Path, backgrounds: list[Path], rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the image and its labelled heads. Each of the two `rows` lies in one half."""
    cells = [cv2.resize(read_image(path), (CELL_WIDTH, CELL_HEIGHT)) for path in backgrounds]
    frame, heads = np.vstack([np.hstack(cells[start : start + 4]) for start in (0, 4, 8)]), []
    for half, row in enumerate(rows):
        rgb = read_image(directory / row["image"])
        boxes = row["heads"] * geometry.get_xyxy_scale(rgb)
        scale = HEAD_SIZE / np.median(geometry.get_box_sizes(boxes).max(1))
        rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)[:1080, :960]
        height, width = rgb.shape[:2]
        x, y = 960 * half + rng.integers(961 - width), rng.integers(1081 - height)
        frame[y : y + height, x : x + width] = rgb
        boxes = scale * boxes
        heads += list(boxes[(boxes[:, :2] < (width, height)).all(1)] + (x, y, x, y))
    return frame, np.array(heads)


def main(directory: Path, background_directory: Path, model: str) -> None:
    lines = (directory / "labels.jsonl").read_text("utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if row["split"] == "val" and row["heads"]]
    backgrounds, rng = list_images(background_directory), np.random.default_rng(0)
    pipeline = Pipeline(model=model, eye_model="none", max_people=512)
    frames = [
        make_frame(rows[2 * index :][:2], directory, backgrounds[12 * index :][:12], rng)
        for index in range(FRAME_COUNT)
    ]
    for min_head_size in (1080, 0):
        pipeline.adjust(min_head_size=min_head_size)
        is_found, false_count = [], 0
        for rgb, heads in frames:
            pipeline.reset()
            boxes = np.reshape([person.box for person in pipeline.process(rgb).people], (-1, 4))
            matches = geometry.compute_iou(heads, boxes) > MIN_IOU
            sizes = geometry.get_box_sizes(heads).max(1)
            is_found += list(
                matches.any(1)[(sizes >= COUNTED_SIZES[0]) & (sizes <= COUNTED_SIZES[1])]
            )
            false_count += int((~matches.any(0)).sum())
        print(
            f"min_head_size {min_head_size}: recall {np.mean(is_found):.2f} of {len(is_found)}, "
            f"{false_count / FRAME_COUNT:.1f} false heads per frame"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), (*sys.argv, "auto")[3])
