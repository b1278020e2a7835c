"""Derives head pose, eye openness and the line of sight from landmarks.

Lengths are in eye spans, the distance between the outer eye corners: about 90 mm. The offsets are
those at which people who look into the lens have a gaze angle of zero; docs/eyes.md has the method.
"""

import math

import numpy as np

from gaze_perception import geometry
from gaze_perception.models.interfaces import EyeGaze
from gaze_perception.models.mediapipe.landmarks import EYE_CORNERS, EyeLandmarks
from gaze_perception.types import Array, EyeStatus, Point

# Mesh indices: points on the person's right side, their mirror images, and two on the midline.
RIGHT_POINTS = [33, 133, 234, 127, 70, 50, 129]
LEFT_POINTS = [263, 362, 454, 356, 300, 280, 358]
FOREHEAD, CHIN = 10, 152
LEVEL_FACE_SLOPE = 0.2  # the tangent by which the mesh of a level face leans forward
# Indices into `EyeLandmarks.lids`.
OUTER_CORNER, LOWER_LID, INNER_CORNER, UPPER_LID = 0, 4, 8, 12

# Each pair is horizontal, then vertical. Vertical values are smaller, because the lids and the
# estimated corners follow the iris up and down.
EYEBALL_RADII = np.array([0.115, 0.055])
EYEBALL_DEPTHS = np.array([0.071, 0.03])  # from the midpoint of the corners to the pivot
EYEBALL_OFFSET = np.array([0, -0.0207])  # of the pivot from that midpoint, in a frontal face
MIN_GAZE_ERRORS = np.radians([2.8, 3.5])
LANDMARK_ERRORS_PIXELS = np.array([0.3, 0.35])
MAX_GAZE_SINE = 0.97

# The gap between the lids, divided by the eye's width.
SHUT_LID_RATIO, WIDE_LID_RATIO = 0.05, 0.38
MIN_OPEN_LID_RATIO = 0.11  # a broad smile narrows open eyes to little more
MIN_LID_EYE_SPAN = 36  # pixels; in a smaller face, blur makes open eyes look shut

EYE_REGION = np.s_[:, 26:39, 20:45]  # of `EyeLandmarks.crops`
MIN_EYE_BRIGHTNESS_RATIO = 0.5  # of the eyes' brightest parts to the skin


def measure_eye_span(mesh: Array) -> float:
    return math.dist(*mesh[EYE_CORNERS[:, 0]])


def compute_head_axes(mesh: Array) -> Array:
    """Return the face's forward, left and up direction as columns."""
    left = geometry.normalize_vectors((mesh[LEFT_POINTS] - mesh[RIGHT_POINTS]).sum(0))
    midline = mesh[FOREHEAD] - mesh[CHIN]
    up = geometry.normalize_vectors(midline - (midline @ left) * left)
    forward = np.cross(left, up)
    axes = [forward + LEVEL_FACE_SLOPE * up, left, up - LEVEL_FACE_SLOPE * forward]
    return geometry.normalize_vectors(np.array(axes)).T


def add_eyes(face: EyeGaze, eyes: EyeLandmarks) -> EyeGaze:
    """Return `face`, which has only its head pose, with the state and direction of `eyes`."""
    if measure_brightness_ratio(eyes) < MIN_EYE_BRIGHTNESS_RATIO:
        return face._replace(status="covered")
    lids, forward = eyes.lids, face.head_axes[:, 0]
    widths = np.linalg.norm(lids[:, OUTER_CORNER] - lids[:, INNER_CORNER], axis=-1)
    weights = widths**2 / (widths @ widths)  # in a turned face, the far eye is less reliable
    gaps = np.linalg.norm(lids[:, UPPER_LID] - lids[:, LOWER_LID], axis=-1)
    lid_ratio = 3 * float(weights @ gaps) / face.eye_span  # an eye is a third of the span
    openness = min(max((lid_ratio - SHUT_LID_RATIO) / (WIDE_LID_RATIO - SHUT_LID_RATIO), 0.0), 1.0)
    if lid_ratio < MIN_OPEN_LID_RATIO:
        status: EyeStatus = "closed" if face.eye_span >= MIN_LID_EYE_SPAN else "too_small"
        return face._replace(status=status, openness=openness if status == "closed" else None)

    # The line of sight leads from the eyeball's pivot through the iris. Undo the roll first.
    x, y = geometry.make_unit_vector(*face.head_axes[:2, 1])
    level = np.array([[x, y], [-y, x]])
    midpoints = (lids[:, OUTER_CORNER] + lids[:, INNER_CORNER]) / 2
    iris = level @ (eyes.irises[:, 0] - midpoints).mean(0) / face.eye_span
    pivot = EYEBALL_OFFSET - EYEBALL_DEPTHS * (level @ forward[:2])
    lateral = (iris - pivot) / EYEBALL_RADII @ level
    lateral /= max(1, np.hypot(*lateral) / MAX_GAZE_SINE)
    direction = np.append(lateral, -math.sqrt(1 - lateral @ lateral))
    return face._replace(
        status="open", openness=openness, direction=direction, errors=_get_errors(face.eye_span)
    )


def measure_brightness_ratio(eyes: EyeLandmarks) -> float:
    """Return the brighter eye's brightness relative to the person's own skin."""
    eye_pixels = np.sort(eyes.crops[EYE_REGION].max(-1).reshape(2, -1))
    skin_pixels = np.sort(eyes.skin.max(-1), axis=None)
    bright_index = int(0.9 * eye_pixels.shape[1])
    return float(eye_pixels[:, bright_index].max()) / max(
        float(skin_pixels[skin_pixels.size // 2]), 1
    )


def _get_errors(eye_span: float) -> Point:
    return tuple(
        np.hypot(MIN_GAZE_ERRORS, LANDMARK_ERRORS_PIXELS / eye_span / EYEBALL_RADII).tolist()
    )
