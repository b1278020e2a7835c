"""Eye contact from the angle between the line of sight and the ray to the lens."""

import math

import numpy as np
from scipy.special import expit, logit

from gaze_perception.models.interfaces import EyeGaze

CONTACT_ANGLE = math.radians(7.5)  # horizontally; the probability is 0.5 at this angle
LOGIT_PER_DEVIATION = 1.2  # of the gaze angle's error, so a small face gives weaker evidence
VETO_LOGIT = 2.0  # the most by which the head model can raise the eyes' logit
MAX_HEAD_LOGIT = 4.0
CLOSED_LOGIT = -5.0
# The eyes' share of the logit, interpolated by the eye span in pixels.
EYE_SPANS, EYE_WEIGHTS = (24, 70), (0.5, 0.85)
# Without eyes or a head model, a face that points at the lens is all the evidence there is.
CONTACT_HEAD_ANGLE = math.radians(12)
LOGIT_PER_HEAD_RADIAN = 6.0


def estimate_eye_contact(face: EyeGaze, head_score: float | None) -> float:
    """Return the probability of eye contact, given the head model's, if there is one."""
    if face.status == "closed":
        return float(expit(CLOSED_LOGIT))
    if face.direction is None or face.errors is None:
        if head_score is not None:
            return head_score
        head_angle = math.acos(min(-face.head_axes[2, 0], 1))
        return float(expit(LOGIT_PER_HEAD_RADIAN * (CONTACT_HEAD_ANGLE - head_angle)))
    deviations = np.hypot(*(np.arcsin(face.direction[:2]) / face.errors))
    eye_logit = LOGIT_PER_DEVIATION * (CONTACT_ANGLE / face.errors[0] - deviations)
    if head_score is None:
        return float(expit(eye_logit))
    head_logit = np.clip(logit(head_score), -MAX_HEAD_LOGIT, MAX_HEAD_LOGIT)
    weight = np.interp(face.eye_span, EYE_SPANS, EYE_WEIGHTS)
    return float(expit(min(weight * eye_logit + (1 - weight) * head_logit, eye_logit + VETO_LOGIT)))
