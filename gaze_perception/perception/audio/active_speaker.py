"""Active speaker detection. Each person's evidence is a sum of log odds; possibly nobody speaks."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from gaze_perception import geometry
from gaze_perception.config.settings import Settings
from gaze_perception.frame_context import FrameContext, TrackedHead
from gaze_perception.perception.audio.buffer import AudioBuffer
from gaze_perception.perception.audio.lip_motion import (
    SYNCHRONY_TIME_CONSTANT_SECONDS,
    LipMotionTracker,
)
from gaze_perception.perception.audio.localization import MicrophoneArray
from gaze_perception.perception.rotation import get_input_pixels
from gaze_perception.sensors.audio_spectra import AudioFrame
from gaze_perception.sensors.camera import get_camera
from gaze_perception.sensors.rotation import ImageRotation
from gaze_perception.types import Array, GazeEstimate, VoiceActivity

logger = logging.getLogger(__name__)

VOICE_THRESHOLD = 0.5
VOICE_HOLD_FRAMES = 4  # bridges the pause between two words
LOCALIZATION_FRAMES = 20

ACTIVITY_THRESHOLD = 0.5  # the lip activity at which speaking has even odds
ACTIVITY_WEIGHT = 6.0
NULL_CORRELATION = 1.4  # / sqrt(sample count): the best lag's correlation with unrelated audio
SYNCHRONY_WEIGHT = 8.0
FULL_WEIGHT_SAMPLES = 25  # the sample count at which synchrony has full weight
COMPETING_SPEAKER_WEIGHT = 0.75  # the fraction of the top speaker's margin that others lose

MAX_LIP_LOG_ODDS = 3.0  # applies when a bearing is available
BEARING_SIGMA_RADIANS = 0.2
ON_BEARING_LOG_ODDS, OFF_BEARING_LOG_ODDS = 2.5, -5.0


class ActiveSpeakerDetector:
    """The audio stage of one camera. Audio may be absent at any time."""

    def __init__(self, settings: Settings) -> None:
        self._buffer = AudioBuffer(settings)
        self._to_upright = ImageRotation(settings.rotation // 90)
        self.reset()

    @property
    def audio_error(self) -> str:
        """Why the latest audio was unusable, or an empty string."""
        return self._buffer.error_message

    def reset(self) -> None:
        self._buffer.reset()
        self._scorer = SpeakerScorer(self._to_upright)
        self._has_audio, self._logged_error = False, ""

    def update(
        self,
        context: FrameContext,
        latest_gazes: Mapping[int, GazeEstimate],
        speaking: Sequence[float | None] = (),
    ) -> None:
        """Set `context.audio_frames`, `context.voice` and each tracked head's `speaking`.

        Args:
            context: The frame, after tracking.
            latest_gazes: Earlier frames' gazes by track id; head orientation locates the mouth.
            speaking: One probability per tracked head, which replaces the audio's.
        """
        self._has_audio = self._has_audio or bool(context.frame.sounds)
        detected = self._detect_speakers(context, latest_gazes) if self._has_audio else ()
        if probabilities := speaking or detected:
            pairs = zip(context.tracked_heads, probabilities, strict=True)
            context.tracked_heads = [replace(head, speaking=value) for head, value in pairs]

    def _detect_speakers(
        self, context: FrameContext, latest_gazes: Mapping[int, GazeEstimate]
    ) -> Sequence[float | None]:
        frame, heads, microphones = context.frame, context.tracked_heads, self._buffer.microphones
        audio_frames = context.audio_frames = self._buffer.append_audio(frame.sounds, frame.stamp)
        if self.audio_error not in ("", self._logged_error):
            self._logged_error = self.audio_error
            logger.warning("Not using the audio: %s", self.audio_error)
        if not audio_frames:
            return ()

        context.voice, voice_ray = compute_voice_activity(audio_frames, microphones)
        separations = None
        if microphones and voice_ray is not None and heads:
            camera = get_camera(frame)
            centers = geometry.get_box_centers(context.boxes)
            head_rays = camera.rays(get_input_pixels(centers, frame.rgb, self._to_upright))
            separations = microphones.compute_separations(head_rays, voice_ray)
        rgb, voice = context.image.rgb, context.voice
        return self._scorer.update(
            rgb, frame.stamp, heads, latest_gazes, audio_frames, voice, separations
        )


def compute_voice_activity(
    audio_frames: Sequence[AudioFrame], microphones: MicrophoneArray | None
) -> tuple[VoiceActivity, Array | None]:
    """Return the voice activity and, if a microphone array locates a voice, its unit ray."""
    probability = max(audio_frame.voice for audio_frame in audio_frames[-VOICE_HOLD_FRAMES:])
    if (
        microphones is None
        or probability < VOICE_THRESHOLD
        or len(audio_frames) < VOICE_HOLD_FRAMES
    ):
        return VoiceActivity(probability), None
    recent_frames = audio_frames[-LOCALIZATION_FRAMES:]
    spectra, voice_probabilities = (
        np.array([audio_frame.spectra for audio_frame in recent_frames]),
        np.array([audio_frame.voice for audio_frame in recent_frames]),
    )
    bearing, ray = microphones.locate_voice(spectra, voice_probabilities)
    return VoiceActivity(probability, bearing), ray


class SpeakerScorer:
    """Combines each head's lip motion with its angular distance from the voice."""

    def __init__(self, to_upright: ImageRotation) -> None:
        self._to_upright = to_upright
        self._lip_trackers: dict[int, LipMotionTracker] = {}

    def update(
        self,
        rgb: Array,
        stamp: float,
        heads: Sequence[TrackedHead],
        latest_gazes: Mapping[int, GazeEstimate],
        audio_frames: Sequence[AudioFrame],
        voice: VoiceActivity,
        separations: Array | None,
    ) -> list[float | None]:
        """Return each head's speaking probability; None if there is a voice but no evidence.

        Args:
            rgb: The upright image.
            stamp: Its time in seconds.
            heads: The tracked heads, in upright pixels.
            latest_gazes: Earlier frames' gazes by track id.
            audio_frames: The audio that precedes `stamp`.
            voice: The voice activity in that audio.
            separations: Radians from each head to the voice, or None without a bearing.
        """
        recent_trackers = (
            (track_id, lip_tracker)
            for track_id, lip_tracker in self._lip_trackers.items()
            if abs(stamp - lip_tracker.stamp) < SYNCHRONY_TIME_CONSTANT_SECONDS
        )
        self._lip_trackers = dict(recent_trackers)
        lip_trackers = [
            self._lip_trackers.setdefault(head.id, LipMotionTracker(self._to_upright))
            for head in heads
        ]
        times, loudness = np.array(
            [(audio_frame.middle, audio_frame.loudness) for audio_frame in audio_frames]
        ).T
        for lip_tracker, head in zip(lip_trackers, heads, strict=True):
            lip_tracker.update_lip_motion(rgb, head.box, latest_gazes.get(head.id), stamp)
            lip_tracker.update_audio_correlation(times, loudness)

        log_odds = np.array([_compute_lip_log_odds(lip_tracker) for lip_tracker in lip_trackers])
        if separations is None:
            log_odds -= COMPETING_SPEAKER_WEIGHT * (
                np.fmax.reduce(log_odds, initial=0) - log_odds.clip(min=0)
            )
        else:
            bearing_match = np.exp(-((separations / BEARING_SIGMA_RADIANS) ** 2) / 2)
            log_odds = np.nan_to_num(log_odds).clip(-MAX_LIP_LOG_ODDS, MAX_LIP_LOG_ODDS)
            log_odds += (
                OFF_BEARING_LOG_ODDS + (ON_BEARING_LOG_ODDS - OFF_BEARING_LOG_ODDS) * bearing_match
            )
        default_probability = None if voice.probability >= VOICE_THRESHOLD else 0.0
        return [
            default_probability if math.isnan(value) else voice.probability * float(expit(value))
            for value in log_odds
        ]


def _compute_lip_log_odds(lip_tracker: LipMotionTracker) -> float:
    if lip_tracker.activity is None:
        return math.nan
    correlation, sample_count = lip_tracker.synchrony
    excess_correlation = correlation - NULL_CORRELATION / math.sqrt(max(sample_count, 1))
    synchrony = SYNCHRONY_WEIGHT * excess_correlation * min(sample_count / FULL_WEIGHT_SAMPLES, 1)
    return ACTIVITY_WEIGHT * (lip_tracker.activity - ACTIVITY_THRESHOLD) + synchrony
