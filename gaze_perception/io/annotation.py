"""Draws a result on its frame."""

import cv2
import numpy as np

from gaze_perception.messages.style import (
    EGO_COLOR,
    ENGAGED_COLOR,
    GRAY,
    WHITE,
    Color,
    format_person_label,
    get_gaze_segment,
    get_person_color,
    make_captions,
    make_links,
)
from gaze_perception.sensors.depth import compute_inverse_depth, normalize_to_uint8
from gaze_perception.types import Array, Attention, Frame, Person, Point

FONT = cv2.FONT_HERSHEY_SIMPLEX
TEXT_COLOR = (20, 20, 20)


def annotate_frame(frame: Frame, result: Attention) -> Array:
    """Return an RGB image of `frame` with `result` drawn on it.

    If the frame's pixels are withheld and it has depth, the background is coarse inverse depth.
    """
    if (
        frame.withheld
        and frame.depth is not None
        and (inverse_depth := compute_inverse_depth(frame.depth)) is not None
    ):
        gray = cv2.resize(normalize_to_uint8(inverse_depth), (result.width, result.height))
        return annotate_image(cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB), result)
    return annotate_image(frame.rgb, result)


def annotate_image(rgb: Array, result: Attention) -> Array:
    """Return a copy of `rgb` with the regions, relations, heads and gaze rays of `result`."""
    image = rgb.copy()
    line_width = max(1, round(max(result.width, result.height) / 400))
    for region in result.objects:
        x0, y0, x1, y1 = _round_to_pixels(region.box)
        cv2.rectangle(image, (x0, y0), (x1, y1), GRAY, 1)
    for link in make_links(result):
        centers = np.array([_round_to_pixels(person.center) for person in link.people], np.int32)
        cv2.polylines(
            image, [centers], False, link.color, round(1 + link.weight * line_width), cv2.LINE_AA
        )
    for draw in (_draw_head, _draw_gaze_ray):
        for person in result.people:
            draw(image, person, line_width)
    if result.ego:
        for color, width in ((TEXT_COLOR, line_width + 2), (EGO_COLOR, line_width)):
            anchor, size = _round_to_pixels(result.ego.target), 12 + 10 * line_width
            cv2.drawMarker(image, anchor, color, cv2.MARKER_CROSS, size, width, cv2.LINE_AA)
    for caption in make_captions(result):
        if caption.anchor:
            _draw_label(image, caption.text, caption.anchor, WHITE, line_width, row=2 + caption.row)
    for person in result.people:
        _draw_label(
            image, format_person_label(person), person.box[:2], get_person_color(person), line_width
        )
        _draw_engagement(image, person, result, line_width)
    return image


def draw_partial_label(image: Array) -> None:
    """Mark `image` in place as a frame of a partial result."""
    line_width = max(1, round(max(image.shape[:2]) / 200))
    _draw_label(image, "partial result", (0, 0), WHITE, line_width)


def _round_to_pixels(values: object) -> list:
    return np.round(np.array(values)).astype(int).tolist()


def _draw_head(image: Array, person: Person, line_width: int) -> None:
    x0, y0, x1, y1 = _round_to_pixels(person.box)
    if person.looks_at_robot:
        cv2.rectangle(image, (x0, y0), (x1, y1), WHITE, 3 * line_width)
    cv2.rectangle(image, (x0, y0), (x1, y1), get_person_color(person), line_width)


def _draw_engagement(image: Array, person: Person, result: Attention, line_width: int) -> None:
    """Label a person below the head as engaged, and with a 3D region that is outside the image."""
    labels = ["engaged"] if person.engagement and person.engagement.state == "engaged" else []
    labels += [
        f"at {relation.object}"
        for relation in result.relations
        if relation.object and relation.people == (person.id,) and not relation.target
    ]
    if labels:
        anchor = person.center[0], person.box[3]
        _draw_label(image, ", ".join(labels), anchor, ENGAGED_COLOR, line_width, row=1)


def _draw_gaze_ray(image: Array, person: Person, line_width: int) -> None:
    if (line := get_gaze_segment(person)) is None:
        return
    start, end = _round_to_pixels(line)
    # A dark outline keeps the line visible on any background.
    for color, width in ((TEXT_COLOR, line_width + 2), (get_person_color(person), line_width)):
        if person.target_valid:
            cv2.line(image, start, end, color, width, cv2.LINE_AA)
            cv2.circle(image, end, 3 + 3 * line_width, color, width, cv2.LINE_AA)
        else:
            cv2.arrowedLine(image, start, end, color, width, cv2.LINE_AA, tipLength=0.25)


def _draw_label(
    image: Array, text: str, anchor: Point, color: Color, line_width: int, row: int = 0
) -> None:
    """Draw `text` on a filled box. Row 0 is above `anchor`; later rows are centered below it."""
    scale, weight = 0.15 + 0.18 * line_width, (line_width + 1) // 2
    (width, height), descent = cv2.getTextSize(text, FONT, scale, weight)
    width, height = width + 4, height + descent + 3
    x, y = _round_to_pixels(anchor)
    left = max(0, min(x - (width // 2 if row else 0), image.shape[1] - width))
    top = max(0, min(y + (row - 1) * height, image.shape[0] - height))
    cv2.rectangle(image, (left, top), (left + width, top + height), color, -1)
    origin = (left + 2, top + height - descent)
    cv2.putText(image, text, origin, FONT, scale, TEXT_COLOR, weight, cv2.LINE_AA)
