"""The registry of architectures, and the assignment of models to roles."""

import subprocess
import sys

import pytest

from gaze_perception.config.settings import Settings
from gaze_perception.models.lite.config import LiteCard
from gaze_perception.models.loading import assign_roles
from gaze_perception.models.registry import DEFAULT_HELPER_MODEL, find_model

IMPORT_ESTIMATORS = """
import sys
from gaze_perception.models.registry import ARCHITECTURES, find_model
find_model("lite")
for architecture in ARCHITECTURES.values():
    if architecture.estimator_class:
        architecture.import_attribute(architecture.estimator_module, architecture.estimator_class)
print("torch" in sys.modules)
"""


def test_registered_cards_and_estimators_import_without_torch():
    output = subprocess.check_output([sys.executable, "-c", IMPORT_ESTIMATORS], text=True)
    assert output == "False\n"


@pytest.mark.parametrize("supported", [["heads", "head_gaze"], ["head_gaze"], ["heads"], []])
def test_the_helper_provides_only_the_roles_that_the_gaze_model_lacks(monkeypatch, supported):
    gaze = find_model("gazelle")
    networks = {role: LiteCard.NETWORKS[role] for role in ["gaze", *supported]}
    monkeypatch.setattr(type(gaze.card), "NETWORKS", networks)
    roles = assign_roles(gaze, Settings())
    assert {role: model.name for role, model in roles.items()} == {
        role: "gazelle" if role in networks else DEFAULT_HELPER_MODEL
        for role in ("gaze", "heads", "head_gaze")
    } | {"eyes": "mediapipe"}


def test_a_named_detector_shares_engines_unless_the_weights_differ():
    settings = Settings(detector="lite")
    released, custom = find_model("lite"), find_model("lite", "custom.safetensors")
    assert assign_roles(released, settings)["heads"] is released
    assert assign_roles(custom, settings)["heads"].weights_override == ""
