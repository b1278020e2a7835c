"""Assigns models to roles and loads their engines, falling back between backends."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gaze_perception.config.settings import NO_MODEL, Settings
from gaze_perception.errors import EngineError, GazeError
from gaze_perception.inference.backends import create_backend, list_installed_backends
from gaze_perception.inference.backends.base import Backend
from gaze_perception.inference.engine_cache import load_or_build_engines
from gaze_perception.inference.engines import EngineSet
from gaze_perception.inference.exported_network import ExportedNetwork
from gaze_perception.models.auxiliary_models import find_cue_model, find_input_models
from gaze_perception.models.card import Role
from gaze_perception.models.export_cache import load_export
from gaze_perception.models.registry import (
    DEFAULT_EYE_MODEL,
    DEFAULT_HELPER_MODEL,
    ROLE_SETTINGS,
    ModelSpec,
    find_ego_model,
    find_model_for_role,
    select_model,
)
from gaze_perception.models.terms import find_strictest_terms

logger = logging.getLogger(__name__)

BACKGROUND_ROLES = ("cues", "objects")


@dataclass(frozen=True)
class LoadedModels:
    """The backend in use, the model of each role and the engines of each model."""

    backend: Backend
    roles: Mapping[Role, ModelSpec]
    engines: Mapping[ModelSpec, EngineSet]

    def get_summary(self) -> dict[str, str]:
        """Return the model names, backend and precisions, for diagnostics and reports."""
        gaze, heads = self.roles["gaze"], self.roles["heads"]
        return {
            "model": gaze.card.name,
            "backend": self.backend.name,
            "device": self.backend.device,
            "precision": self.engines[gaze].precision,
            "detector": heads.card.name,
            "detector_precision": self.engines[heads].precision,
            **{
                ROLE_SETTINGS[role].name: model.name
                for role, model in self.roles.items()
                if role not in ("gaze", "heads")
            },
            "commercial_use": find_strictest_terms(self.engines).commercial_use,
        }


def load_models(settings: Settings) -> LoadedModels:
    """Load the models that `settings` requires, on the fastest backend that passes verification.

    Raises:
        GazeError: A model cannot be found, downloaded or exported.
        EngineError: No backend that `settings.backend` allows can run the models.
    """

    def select_roles(backend: Backend) -> dict[Role, ModelSpec]:
        gaze = select_model(settings.model, settings.weights, on_gpu=backend.on_gpu)
        roles = assign_roles(gaze, settings)
        return {role: model for role, model in roles.items() if role not in BACKGROUND_ROLES}

    loaded = _load_with_fallback(select_roles, settings)
    for role, model in _assign_background_roles(loaded.roles["gaze"], settings).items():
        loaded = _add_background_model(loaded, role, model, settings)
    logger.info("%s", find_strictest_terms(loaded.engines).description)
    return loaded


def _assign_background_roles(gaze: ModelSpec, settings: Settings) -> dict[Role, ModelSpec]:
    roles: dict[Role, ModelSpec] = {}
    if cues := find_cue_model(gaze.card, settings):
        roles["cues"] = cues
    if settings.object_model not in (NO_MODEL, ""):
        roles["objects"] = find_model_for_role("objects", settings.object_model)
    return roles


def _add_background_model(
    loaded: LoadedModels, role: Role, model: ModelSpec, settings: Settings
) -> LoadedModels:
    # It runs concurrently with gaze, on a second backend: its own stream, or half of the cores.
    if loaded.backend.name == "openvino":
        core_count = settings.threads or len(os.sched_getaffinity(0))
        settings = settings.with_overrides(threads=max(1, core_count // 2))
    engines = {**loaded.engines, **load_single_model(role, model, settings).engines}
    return LoadedModels(loaded.backend, {**loaded.roles, role: model}, engines)


def load_single_model(role: Role, model: ModelSpec, settings: Settings) -> LoadedModels:
    """Load only the networks that `model` needs for `role`."""
    return _load_with_fallback(lambda _: {role: model}, settings)


def _load_with_fallback(
    select_roles: Callable[[Backend], dict[Role, ModelSpec]], settings: Settings
) -> LoadedModels:
    def load_on_backend(name: str) -> LoadedModels:
        backend = create_backend(name, settings.threads)
        return _load_roles(backend, select_roles(backend), settings)

    *preferred, last = (
        list_installed_backends() if settings.backend == "auto" else [settings.backend]
    )
    for name in preferred:
        try:
            return load_on_backend(name)
        except EngineError as error:
            logger.warning("%s; trying the next backend", error)
    return load_on_backend(last)


def assign_roles(gaze: ModelSpec, settings: Settings) -> dict[Role, ModelSpec]:
    """Return the model for every role that `settings` requires.

    By default, head detection and head gaze go to `gaze` if it supports them, and otherwise to
    `DEFAULT_HELPER_MODEL`. Roles with the same model share one `ModelSpec`, and so its engines.

    Raises:
        GazeError: A model is unknown, has no weights or does not support its role.
    """
    if "gaze" not in gaze.card.NETWORKS:
        setting = ROLE_SETTINGS.get(next(iter(gaze.card.NETWORKS)))
        hint = f"; give it as {setting.name}" if setting else ""
        raise GazeError(f"model '{gaze.name}' does not {ROLE_SETTINGS['gaze'].task}{hint}")
    gaze.require_weights()
    roles: dict[Role, ModelSpec] = {"gaze": gaze}

    def assign_role(role: Role, name: str, default_name: str) -> None:
        if name == "auto" and role in gaze.card.NETWORKS:
            roles[role] = gaze
            return
        model = find_model_for_role(role, default_name if name == "auto" else name)
        identical = (
            assigned
            for assigned in roles.values()
            if assigned.card_file == model.card_file and not assigned.weights_override
        )
        roles[role] = next(identical, model)

    assign_role("heads", settings.detector, DEFAULT_HELPER_MODEL)
    # Eye contact reads the image, so a model that must not depend on it gets none.
    if "image" in gaze.card.input_modalities:
        if settings.head_model != NO_MODEL:
            assign_role("head_gaze", settings.head_model, DEFAULT_HELPER_MODEL)
        if settings.eye_model != NO_MODEL:
            assign_role("eyes", settings.eye_model, DEFAULT_EYE_MODEL)
    roles |= find_input_models(gaze.card, settings)
    roles |= _assign_background_roles(gaze, settings)
    if settings.ego:
        roles["ego"] = find_ego_model(settings.ego_model, settings.ego_weights)
    return roles


def _load_roles(backend: Backend, roles: dict[Role, ModelSpec], settings: Settings) -> LoadedModels:
    for card in (model.card for model in roles.values()):
        if card.IS_ONNX and not backend.runs_onnx_files:
            raise EngineError(
                f"'{card.name}' is an ONNX file, which only tensorrt and openvino run"
            )
    engines = {}
    for model in dict.fromkeys(roles.values()):
        card = model.card
        model_roles = [role for role in roles if roles[role] is model]
        names = list(dict.fromkeys(name for role in model_roles for name in card.NETWORKS[role]))
        if not names:
            engines[model] = EngineSet({}, "none")
            logger.info("Model '%s' (%s) has no network. %s", card.name, *model_roles, card.terms)
            continue
        engines[model] = backend.load_reference_engines(model) or _load_engines(
            backend, model, names, settings
        )
        target = f"{backend.name} in {engines[model].precision}"
        role_names = ", ".join(model_roles)
        logger.info("Model '%s' (%s) runs on %s. %s", card.name, role_names, target, card.terms)
    return LoadedModels(backend, roles, engines)


def _load_engines(
    backend: Backend, model: ModelSpec, names: Sequence[str], settings: Settings
) -> EngineSet:
    def load_from_export(directory: Path) -> EngineSet:
        networks = [ExportedNetwork.read(model, directory / name) for name in names]
        return load_or_build_engines(backend, networks, settings.precision)

    return load_export(model, load_from_export)
