"""The stages from a frame to its result. The node, the command line and the benchmark call this."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

from gaze_perception.config.settings import Settings
from gaze_perception.errors import BadFrameError, GazeError
from gaze_perception.frame_context import FrameContext, TemporalWindow
from gaze_perception.models.model_set import MODEL_SETTINGS, ModelSet
from gaze_perception.perception.audio.active_speaker import ActiveSpeakerDetector
from gaze_perception.perception.cue_scheduler import CueScheduler
from gaze_perception.perception.eyes.stage import EyeStage
from gaze_perception.perception.gaze_filter import GazeFilter
from gaze_perception.perception.liveness.monitor import LivenessMonitor
from gaze_perception.perception.object_scheduler import ObjectScheduler
from gaze_perception.perception.orientation_check import OrientationCheck
from gaze_perception.perception.rotation import (
    get_input_boxes,
    rotate_to_image_frame,
    rotate_to_upright,
)
from gaze_perception.perception.search.head_search import HeadSearch
from gaze_perception.perception.search.view_gaze import estimate_gaze_in_area
from gaze_perception.perception.search.views import Area, adapt_camera, get_area
from gaze_perception.perception.temporal_window import FrameSelector
from gaze_perception.perception.tracking.camera_motion import ImuPredictor
from gaze_perception.perception.tracking.continuity import LONG_GAP_SECONDS, ContinuityMonitor
from gaze_perception.perception.tracking.tracker import LOW_CONFIDENCE_RATIO, Tracker
from gaze_perception.perception.validation import (
    Boxes,
    CameraPoses,
    Objects,
    check_frame,
    make_frame,
    validate_boxes,
)
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.social.analyzer import Observations, SocialAnalyzer
from gaze_perception.social.depth_stage import apply_depth
from gaze_perception.social.regions import read_regions
from gaze_perception.social.scene import Scene, TransformWarner, find_ignored_heads, locate_scene
from gaze_perception.types import Array, Attention, Event, Frame

logger = logging.getLogger(__name__)


class PipelineOutput(NamedTuple):
    frame: Frame
    result: Attention


class Pipeline:
    """Tracks the people that one camera sees, and estimates where they look.

    Call a pipeline from one thread at a time. Pipelines that share a `ModelSet` may run on
    different threads.

    Args:
        models: Loaded models to share, such as another pipeline's `models`. By default the
            pipeline loads its own.
        **settings: Any field of `Settings`. With `models`, those that select models default to
            the values that `models` was loaded with.

    Raises:
        GazeError: A setting is invalid or contradicts `models`, or a model cannot be loaded.
    """

    def __init__(self, *, models: ModelSet | None = None, **settings: Any) -> None:
        self.settings = (
            models.resolve_settings(settings) if models else Settings().with_overrides(**settings)
        )
        # These read the user's files, so their errors come before the slow loading of models.
        self._regions = read_regions(self.settings.regions)
        self._speaker_detector = ActiveSpeakerDetector(self.settings)

        self._owns_models = models is None
        self.models = models or ModelSet(**self.settings.model_dump(include=MODEL_SETTINGS))
        self.stage_seconds: Mapping[str, float] = {}
        """Wall-clock duration of each stage of the newest result, by name."""
        self._cue_scheduler = CueScheduler(self.models) if self.models.cue_names else None
        self._object_scheduler = (
            ObjectScheduler(self.models) if self.models.has_object_model else None
        )
        self._continuity = ContinuityMonitor()
        self._transform_warner = TransformWarner()
        self._ended_events: list[Event] = []
        self._reset_state()
        if self.delay:
            logger.info("The model needs later frames, so results are delayed by %g s", self.delay)

    # The path of a frame. `_start_frame` runs when it arrives, and `_finish_frame` when its
    # temporal window is complete: at once, unless the model has a `delay`.

    def _start_frame(
        self, frame: Frame, heads: Array | None, speaking: Sequence[float | None], wait: bool
    ) -> FrameContext:
        rgb, heads = rotate_to_upright(frame.rgb, heads, self.settings.rotation)
        area = get_area(frame, self.settings)
        context = self._create_context(adapt_camera(frame, self.settings, area), rgb)
        boxes, scores = self._detect_heads(context, area) if heads is None else (heads, None)
        boxes, scores, speaking = self._drop_ignored_heads(context, boxes, scores, speaking)
        context.record_stage("detect")
        self._track_heads(context, boxes, scores, area)
        context.record_stage("track")
        self._speaker_detector.update(context, self._filter.latest_gazes, speaking)
        context.record_stage("audio")
        if self._cue_scheduler:
            self._cue_scheduler.attach_cues(context, wait=wait or frame.standalone)
            context.record_stage("cues")
        if self._object_scheduler:
            self._object_scheduler.attach_objects(context, wait=wait or frame.standalone)
            context.record_stage("objects")
        return context

    def _finish_frame(self, context: FrameContext, window: TemporalWindow) -> PipelineOutput:
        context.restart_timer()
        area = get_area(context.frame, context.settings)
        predictions = estimate_gaze_in_area(self.models, context, window, area)
        context.record_stage("gaze")
        predictions = self._eye_stage.update(context, predictions)
        self._orientation_check.update(context, predictions.gazes)
        context.record_stage("eyes")
        liveness = self._liveness_monitor.update(context, predictions.gazes)
        context.record_stage("liveness")
        context, predictions = rotate_to_image_frame(context, predictions)
        gazes, maps, depth_geometry = apply_depth(context, predictions.gazes)
        context.record_stage("depth")
        people, maps = self._filter.update(context, gazes, maps)
        context.record_stage("filter")
        gazes = [self._filter.latest_gazes[person.id] for person in people]
        observations = Observations(people, gazes, maps, depth_geometry, liveness)
        result = self._analyzer.analyze(
            context, self._get_scene(context), predictions, observations
        )
        context.record_stage("social")  # 3D, relations, engagement and events
        return self._make_output(context, result)

    @property
    def delay(self) -> float:
        """Seconds of later frames that the model needs before it can process a frame."""
        return self.models.offsets[-1]

    @property
    def max_people(self) -> int:
        """The `max_people` setting, or the model's limit if that is lower."""
        return min(self.settings.max_people, self.models.max_people)

    @property
    def audio_error(self) -> str:
        """Why the latest audio was unusable, or an empty string. Bad audio never fails a frame."""
        return self._speaker_detector.audio_error

    @property
    def rotation_hint(self) -> str:
        """Names the `rotation` that would make all heads upright, or is an empty string."""
        return self._orientation_check.hint

    def process(
        self,
        rgb: Array,
        stamp: float = 0.0,
        heads: Boxes | None = None,
        *,
        depth: Array | None = None,
        camera: CameraModel | Array | None = None,
        objects: Objects = (),
        audio: Array | None = None,
        imu: Array | None = None,
        skeletons: Array | None = None,
        wait_for_cues: bool = False,
        camera_pose: CameraPoses | None = None,
    ) -> Attention:
        """Process one image and return the newest result.

        Args:
            rgb: The image, H x W x 3 uint8.
            stamp: Its capture time in seconds.
            heads: Head boxes (x0, y0, x1, y1) in pixels, which replace detection.
            depth: Depth aligned with `rgb`, as uint16 millimeters or float meters.
            camera: The 3 x 3 intrinsic matrix or a `CameraModel`. Required with `depth`.
            objects: Names and boxes, in pixels, of objects that people may look at.
            audio: The samples since the previous call, ending at `stamp`.
            imu: The IMU rows since the previous call; see `Frame.imu`.
            skeletons: Keypoints that replace pose estimation; see `Frame.skeletons`.
            wait_for_cues: Block until due cues and objects are ready, for reproducible results.
            camera_pose: The 4 x 4 pose of the optical frame in `target_frame`. For regions in
                other frames, a mapping from each frame's name to the pose in it.

        Returns:
            The result for `rgb`. With a `delay`, it is an earlier frame's: see its `stamp`.

        Raises:
            BadFrameError: The frame is unusable. Later frames can still be processed.
            GazeError: `heads` or `objects` is malformed, or the models are closed.
        """
        inputs = depth, camera, objects, audio, imu, skeletons, camera_pose
        frame = make_frame(rgb, stamp, *inputs, self.settings.target_frame)
        outputs = self.feed(frame, heads, wait_for_cues=wait_for_cues)
        events = [event for _, result in outputs for event in result.events]
        return replace(self._newest_result, events=events)

    def feed(
        self,
        frame: Frame,
        heads: Boxes | None = None,
        speaking: Sequence[float | None] = (),
        *,
        wait_for_cues: bool = False,
    ) -> list[PipelineOutput]:
        """Add a frame, and return the outputs that it completes. Raises as `process` does.

        Args:
            frame: The next frame.
            heads: Head boxes (x0, y0, x1, y1) in pixels, which replace detection.
            speaking: One probability per box of `heads`, which replaces the audio's.
            wait_for_cues: Block until due cues and objects are ready. Otherwise a later frame
                carries them.

        Returns:
            (frame, result) pairs. Over all calls, each frame gets exactly one, in order.
        """
        self.models.require_open()
        check_frame(frame)
        if heads is not None:
            heads = validate_boxes(heads, frame.rgb, self.models.max_people)
        if speaking and (heads is None or len(heads) != len(speaking)):
            raise GazeError(
                f"speaking needs one value per box of heads; got {len(speaking)} values for "
                f"{0 if heads is None else len(heads)} boxes"
            )
        if self.delay:  # the caller may reuse its buffers while this frame waits
            frame = replace(frame, rgb=frame.rgb.copy(), depth=copy(frame.depth))
        outputs = self._handle_gap(frame)
        context = self._start_frame(frame, heads, speaking, wait_for_cues)
        windows = self._temporal_buffer.add_frame(context.time, context)
        return outputs + [self._finish_frame(*window) for window in windows]

    def flush(self) -> list[PipelineOutput]:
        """Return the outputs that `delay` still holds back. Call it after the last frame."""
        return [self._finish_frame(*window) for window in self._temporal_buffer.end_clip()]

    def end_events(self) -> list[Event]:
        """End all ongoing events and return their ends. Call it after the last frame."""
        self._filter.reset_attention_maps()
        return self._analyzer.end_events()

    def answers(
        self, frames: Iterable[Frame], drop: Callable[[BadFrameError], None] | None = None
    ) -> Iterator[PipelineOutput]:
        """Yield one output per frame of a recording. The last one also ends the ongoing events.

        Args:
            frames: The recording, in order.
            drop: Receives the error of each unusable frame. Without it, the error is raised.
        """
        pending: list[PipelineOutput] = []
        for frame in frames:
            try:
                pending += self.feed(frame, wait_for_cues=True)
            except BadFrameError as error:
                if drop is None:
                    raise
                drop(error)
            yield from pending[:-1]
            del pending[:-1]
        pending += self.flush()
        yield from pending[:-1]
        for frame, result in pending[-1:]:
            events = result.events + self.end_events()
            yield PipelineOutput(frame, replace(result, events=events, ongoing=[]))

    def reset(self) -> list[Event]:
        """Discard all camera state, so that ids restart at 1. Return the events that this ends."""
        if self._cue_scheduler:
            self._cue_scheduler.reset_statistics()
        self._continuity = ContinuityMonitor()
        return self._reset_tracks()

    def adjust(self, **changes: Any) -> None:
        """Change thresholds and other dynamic settings, from the next frame on.

        Raises:
            GazeError: A value is invalid, or the setting is fixed at construction.
        """
        settings = self.settings.with_overrides(**changes)
        names = Settings.normalize_keys(changes)
        if fixed_names := [name for name in names if not Settings.is_live(name)]:
            raise GazeError(f"{', '.join(fixed_names)} cannot change while the model is loaded")
        self.settings = settings

    def close(self) -> None:
        """Stop the background threads, and close `models` if this pipeline loaded them."""
        if self._cue_scheduler:
            self._cue_scheduler.close()
        if self._object_scheduler:
            self._object_scheduler.close()
        if self._owns_models:
            self.models.close()

    def _handle_gap(self, frame: Frame) -> list[PipelineOutput]:
        """End the state that cannot continue into `frame`, and return the outputs it held back."""
        is_break = self._continuity.detect_break(frame, self.settings.track_timeout)
        is_long_gap = self._continuity.interval > LONG_GAP_SECONDS
        outputs = self.flush() if frame.standalone or is_break or is_long_gap else []
        if frame.standalone:
            self._ended_events += self._reset_tracks()
        elif is_break:
            self._ended_events += self.end_events()
            self._tracker.drop_tracks()
            self._head_search.reset()
            self._liveness_monitor = LivenessMonitor()
            if self._object_scheduler:
                self._object_scheduler.reset()
        return outputs

    def _create_context(self, frame: Frame, upright_rgb: Array) -> FrameContext:
        settings = self.settings
        if self._tracker.is_stalled(frame.stamp):  # a repeated stamp gives the filters no interval
            settings = settings.with_overrides(smoothing=False)
        return FrameContext(frame, self.models.backend.upload_image(upright_rgb), settings)

    def _detect_heads(self, context: FrameContext, area: Area) -> tuple[Array, Array]:
        threshold = context.settings.head_threshold
        detections = self._head_search.detect_heads(context, area, LOW_CONFIDENCE_RATIO * threshold)
        detections = detections.select_largest(self.max_people, threshold)
        return detections.boxes, detections.scores

    def _get_scene(self, context: FrameContext) -> Scene:
        return context.compute_once(self._locate_scene)

    def _locate_scene(self, context: FrameContext) -> Scene:
        return locate_scene(context.frame, context.settings.target_frame, self._regions)

    def _drop_ignored_heads(
        self,
        context: FrameContext,
        boxes: Array,
        scores: Array | None,
        speaking: Sequence[float | None],
    ) -> tuple[Array, Array | None, Sequence[float | None]]:
        if not (self._regions.ignores_people and len(boxes)):
            return boxes, scores, speaking
        input_boxes, scene = get_input_boxes(boxes, context), self._get_scene(context)
        is_kept = ~find_ignored_heads(input_boxes, context.frame, scene, self._regions)
        scores = None if scores is None else scores[is_kept]
        return boxes[is_kept], scores, list(compress(speaking, is_kept))

    def _track_heads(
        self, context: FrameContext, boxes: Array, scores: Array | None, area: Area
    ) -> None:
        frame, tracker = context.frame, self._tracker
        flow = self._imu_predictor.predict_image_motion(frame)
        tracks = tracker.update(
            context.image.rgb, frame.stamp, boxes, scores, context.settings, flow, wraps=area.wraps
        )
        if scores is not None:  # the caller's boxes keep their order
            tracks.sort(key=lambda track: track.id)
        context.tracked_heads = [track.make_tracked_head() for track in tracks]
        context.time, context.track_ids = tracker.clock, tracker.track_ids
        context.image_velocity, context.image_shift = tracker.image_velocity, tracker.image_shift
        context.imu = self._imu_predictor.copy_samples()

    def _make_output(self, context: FrameContext, result: Attention) -> PipelineOutput:
        if self._ended_events:
            result = replace(result, events=self._ended_events + result.events)
            self._ended_events = []
        self._transform_warner.record_errors(result.transform_errors)
        self._newest_result, self.stage_seconds = result, context.stage_seconds
        frame = context.frame
        return PipelineOutput(frame.without_pixels() if self.settings.privacy else frame, result)

    def _reset_tracks(self) -> list[Event]:
        ended_events = self.end_events()
        self._reset_state()
        return ended_events

    def _reset_state(self) -> None:
        if self._cue_scheduler:
            self._cue_scheduler.reset_people()
        if self._object_scheduler:
            self._object_scheduler.reset()
        self._speaker_detector.reset()
        self._imu_predictor = ImuPredictor(self.settings)
        self._head_search = HeadSearch(self.models)
        self._orientation_check = OrientationCheck(self.models)
        self._tracker = Tracker()
        self._temporal_buffer = FrameSelector[FrameContext](self.models.offsets)
        self._eye_stage = EyeStage(self.models)
        self._liveness_monitor = LivenessMonitor()
        self._filter = GazeFilter()
        self._analyzer = SocialAnalyzer(self._regions, self.models.target_assignment)
