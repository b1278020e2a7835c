"""The checks of `gaze doctor`. A "problem" stops the node or loses frames; "advice" is optional."""

import os
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from gaze_perception.config.settings import Settings
from gaze_perception.errors import GazeError, summarize_exception
from gaze_perception.inference.backends import GPU_BACKENDS, has_nvidia_gpu
from gaze_perception.inference.download import get_cache_directory
from gaze_perception.models.loading import assign_roles
from gaze_perception.models.registry import (
    DEFAULT_CPU_MODEL,
    DEFAULT_GPU_MODEL,
    ModelSpec,
    select_model,
)
from gaze_perception.models.terms import find_strictest_terms

MIN_BUFFER_BYTES = 8 * 2**20  # a 1080p frame and its overhead
RECEIVE_BUFFER_PATH = Path("/proc/sys/net/core/rmem_max")
MIN_RELIABLE_TENSORRT = (10, 6)


@dataclass(frozen=True)
class DiagnosticResult:
    """The outcome of one check. `hint` says how to fix it."""

    level: Literal["ok", "advice", "problem"]
    subject: str
    detail: str
    hint: str = ""

    def to_json(self) -> dict[str, str]:
        """Return the object that `gaze doctor --json` prints."""
        return {
            "level": self.level,
            "subject": self.subject,
            "detail": self.detail,
            "remedy": self.hint,
        }


def run_diagnostics(settings: Settings) -> list[DiagnosticResult]:
    """Check ROS, gaze_msgs, DDS, the GPU, TensorRT and the weights that `settings` select."""
    ros, gpu = _check_ros(), _check_gpu(settings)
    results = [ros, _check_messages(), _check_dds()] if ros.level == "ok" else [ros]
    uses_gpu = (
        gpu.level != "problem" and has_nvidia_gpu() and settings.backend in ("auto", *GPU_BACKENDS)
    )
    return [*results, gpu, _check_tensorrt(settings), *_check_weights(settings, uses_gpu)]


def _check_ros() -> DiagnosticResult:
    try:
        import_module("gaze_perception.ros.session")
    except ImportError as error:
        hint = "source /opt/ros/DISTRO/setup.bash, or use scripts/env; `gaze run` needs neither"
        return DiagnosticResult(
            "problem", "ROS", f"rclpy does not import: {summarize_exception(error)}", hint
        )
    return DiagnosticResult(
        "ok", "ROS", f"rclpy imports ({os.environ.get('ROS_DISTRO', 'from wheels')})"
    )


def _check_messages() -> DiagnosticResult:
    from gaze_perception.ros.message_factory import get_message_class

    try:
        get_message_class("gaze_msgs/EyesArray")  # the newest type, to detect a stale build
    except GazeError as error:
        detail, hint = str(error).split(". ", 1)
        return DiagnosticResult("problem", "gaze_msgs", detail, hint)
    return DiagnosticResult("ok", "gaze_msgs", "built and sourced")


def _check_dds() -> DiagnosticResult:
    from gaze_perception.ros.dds_profile import get_buffer_hint
    from gaze_perception.ros.session import get_middleware_name

    middleware = get_middleware_name()
    hint = get_buffer_hint(middleware)
    if "fastrtps" in middleware:
        return _check_fast_dds(hint)
    if (
        size_bytes := int(RECEIVE_BUFFER_PATH.read_text())
    ) < MIN_BUFFER_BYTES and "zenoh" not in middleware:
        detail = (
            f"{middleware} gets {size_bytes / 1e6:.1f} MB of socket buffer, "
            "and will lose large frames"
        )
        return DiagnosticResult("problem", "DDS", detail, hint)
    return DiagnosticResult(
        "ok", "DDS", f"{middleware}, with {size_bytes / 1e6:.1f} MB of socket buffer"
    )


def _check_fast_dds(hint: str) -> DiagnosticResult:
    from gaze_perception.ros.dds_profile import find_active_profile, is_ros_confined

    if not (profile := find_active_profile()):
        detail = "Fast DDS's default buffers lose most frames of a best-effort camera"
        return DiagnosticResult("problem", "DDS", detail, hint)
    try:
        document = ElementTree.parse(profile)
        segments = document.findall(".//{*}segment_size")
        size_bytes = max((int(segment.text or 0) for segment in segments), default=0)
    except (OSError, ElementTree.ParseError, ValueError) as error:
        return DiagnosticResult("problem", "DDS", f"cannot read {profile}: {error}", hint)
    transports = document.findall(".//{*}transport_descriptor")
    if is_ros_confined() and any(map(_uses_all_interfaces, transports)):
        detail = f"ROS is confined to this machine, but {profile} opens it to the network"
        return DiagnosticResult("problem", "DDS", detail, hint)
    detail = f"{profile} gives Fast DDS {size_bytes / 1e6:.0f} MB of shared memory"
    if size_bytes < MIN_BUFFER_BYTES:
        return DiagnosticResult("problem", "DDS", f"{detail}, too little for large frames", hint)
    return DiagnosticResult("ok", "DDS", detail)


def _uses_all_interfaces(transport: ElementTree.Element) -> bool:
    allowlists = transport.findall("{*}interfaceWhiteList") + transport.findall(".//{*}allowlist")
    return transport.findtext("{*}type", "").strip() != "SHM" and not allowlists


def _check_gpu(settings: Settings) -> DiagnosticResult:
    if not has_nvidia_gpu():
        if settings.backend in GPU_BACKENDS:
            hint = "install NVIDIA's driver, give a container --runtime nvidia, or use backend auto"
            return DiagnosticResult("problem", "GPU", "no NVIDIA GPU found", hint)
        return DiagnosticResult("ok", "GPU", "no NVIDIA GPU found, so OpenVINO runs on the CPU")
    hint = "install a torch built for this CUDA; on a Jetson, NVIDIA's own (docs/jetson.md)"
    try:
        torch = import_module("torch")
    except (ImportError, OSError) as error:
        return DiagnosticResult(
            "problem", "GPU", f"torch does not import: {summarize_exception(error)}", hint
        )
    if not torch.cuda.is_available():
        return DiagnosticResult(
            "problem", "GPU", f"torch {torch.__version__} cannot use the GPU", hint
        )
    from gaze_perception.inference.checkpoints import MIN_SAFE_TORCH_VERSION

    detail = f"{torch.cuda.get_device_name()}, with torch {torch.__version__}"
    if torch.__version__ < MIN_SAFE_TORCH_VERSION:
        hint = "upgrade torch, or copy the cache of `gaze models build` from another computer"
        return DiagnosticResult(
            "advice", "GPU", f"{detail}, too old to read checkpoints safely", hint
        )
    return DiagnosticResult("ok", "GPU", detail)


def _check_tensorrt(settings: Settings) -> DiagnosticResult:
    required = settings.backend == "tensorrt"
    if not (required or has_nvidia_gpu()):
        return DiagnosticResult("ok", "TensorRT", "not needed without a GPU")
    level: Literal["advice", "problem"] = "problem" if required else "advice"
    hint = "pip install tensorrt; on a Jetson, make the venv with --system-site-packages"
    if not find_spec("tensorrt"):
        return DiagnosticResult(level, "TensorRT", "not installed", hint)
    try:
        backend = import_module("gaze_perception.inference.backends.tensorrt")
    except (ImportError, OSError) as error:
        return DiagnosticResult(
            level, "TensorRT", f"does not import: {summarize_exception(error)}", hint
        )
    version = ".".join(map(str, backend.VERSION))
    if backend.VERSION < backend.MIN_VERSION:
        return DiagnosticResult(level, "TensorRT", f"{version} is too old", "install 8.6 or later")
    if backend.VERSION < MIN_RELIABLE_TENSORRT:
        detail = f"{version} is reported to build some transformers wrongly"
        return DiagnosticResult(
            "advice", "TensorRT", detail, "gaze bench --backend tensorrt --check"
        )
    return DiagnosticResult("ok", "TensorRT", version)


def _check_weights(settings: Settings, on_gpu: bool) -> list[DiagnosticResult]:
    try:
        gaze_model = select_model(settings.model, settings.weights, on_gpu=on_gpu)
        models = dict.fromkeys(assign_roles(gaze_model, settings).values())
    except GazeError as error:
        return [DiagnosticResult("problem", "weights", str(error), "see `gaze models list`")]
    results = [_check_model_files(model) for model in models]
    results.append(DiagnosticResult("ok", "terms", find_strictest_terms(models).description))
    if on_gpu and (settings.model, gaze_model.card.name) == ("auto", DEFAULT_CPU_MODEL):
        detail = f"this GPU can run {DEFAULT_GPU_MODEL}, which is more accurate"
        results.append(
            DiagnosticResult("advice", "weights", detail, f"gaze models fetch {DEFAULT_GPU_MODEL}")
        )
    directory = next(
        path for path in (get_cache_directory(), *get_cache_directory().parents) if path.exists()
    )
    if not (directory.is_dir() and os.access(directory, os.W_OK)):
        hint = "set GAZE_CACHE to a writable directory"
        results.append(DiagnosticResult("advice", "cache", f"cannot write to {directory}", hint))
    return results


def _check_model_files(model: ModelSpec) -> DiagnosticResult:
    name = model.card.name
    for file in model.files:
        if model.is_intact(file):
            continue
        path = model.get_path(file)
        hint = f"gaze models fetch {name}" if file.url else "correct the path, or the card"
        if path.exists():
            return DiagnosticResult("problem", "weights", f"{path} differs from its SHA-256", hint)
        if not file.url:
            return DiagnosticResult("problem", "weights", f"{path} does not exist", hint)
        return DiagnosticResult(
            "advice", "weights", f"the first start must download {file.file}", hint
        )
    return DiagnosticResult("ok", "weights", f"{name} is available. {model.card.terms}")
