import json
import logging

import pytest
import yaml

from gaze_perception import Pipeline
from gaze_perception.config.settings import Settings
from gaze_perception.models.loading import assign_roles
from gaze_perception.models.registry import find_model, list_built_in_models
from gaze_perception.models.terms import find_strictest_terms


@pytest.fixture
def commercial_file(repository_root):
    return repository_root / "config/commercial.yaml"


@pytest.fixture
def commercial_settings(commercial_file):
    return yaml.safe_load(commercial_file.read_text())["/**/gaze_node"]["ros__parameters"]


@pytest.mark.parametrize("name", list_built_in_models())
def test_every_card_states_commercial_use_and_its_training_data(name):
    card = find_model(name).card
    assert "commercial_use" in card.model_fields_set
    assert card.trained_on or card.training_data
    assert (card.commercial_use is False) == ("non-commercial" in card.terms)


def test_the_commercial_params_file_selects_only_permissive_licences(commercial_settings):
    settings = Settings(**commercial_settings)
    models = assign_roles(find_model(settings.model), settings).values()
    assert {file.licence for model in models for file in model.files} == {"MIT", "Apache-2.0"}
    assert find_strictest_terms(models).commercial_use == "allowed"


@pytest.mark.usefixtures("temporary_cache")
def test_the_commercial_params_file_gives_heads_targets_and_eye_contact(
    commercial_settings, stub_cards, portrait_image, caplog
):
    stub_card = stub_cards[commercial_settings["model"]]
    with caplog.at_level(logging.INFO, "gaze_perception"):
        pipeline = Pipeline(**commercial_settings | {"model": stub_card}, backend="torch")
    assert {model.name for model in pipeline.models.engines} == {"gazelle", "mediapipe"}
    assert "The licences of all weights in use allow commercial use" in caplog.text
    (person,) = pipeline.process(portrait_image).people
    assert person.looks_at_robot
    assert person.heatmap.max() > person.heatmap.min()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((), "allow commercial use: 'gazelle' (MIT), 'mediapipe' (Apache-2.0)"),
        (("--head-model", "auto"), "Non-commercial use only"),
        (("--weights", __file__), "not known to be allowed for 'gazelle'."),
    ],
)
def test_the_doctor_names_the_strictest_terms(run_cli, commercial_file, arguments, expected):
    _, output, _ = run_cli("doctor", "--params-file", commercial_file, *arguments, "--json")
    (terms,) = (row for row in json.loads(output) if row["subject"] == "terms")
    assert expected in terms["detail"]
