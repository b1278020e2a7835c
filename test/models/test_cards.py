import logging

import pytest
import yaml
from stub_models import write_card

from gaze_perception import GazeError, Pipeline
from gaze_perception.models.registry import (
    BUILT_IN_CARD_DIRECTORY,
    DEFAULT_HELPER_MODEL,
    find_model,
    list_built_in_models,
    read_card,
)


def list_models_for_roles(*roles):
    return [
        name for name in list_built_in_models() if find_model(name).card.NETWORKS.keys() & {*roles}
    ]


@pytest.mark.parametrize("name", list_models_for_roles("gaze", "heads"))
@pytest.mark.usefixtures("temporary_cache")
@pytest.mark.thorough
def test_every_card_runs_with_eye_contact_and_states_its_terms(
    name, stub_cards, pipeline, portrait_image, caplog
):
    card = find_model(name).card
    is_gaze = "gaze" in card.NETWORKS
    backend = "openvino" if card.IS_ONNX else "torch"
    with caplog.at_level(logging.INFO, "gaze_perception"):
        settings = stub_cards.get_settings(name) if is_gaze else {"detector": stub_cards[name]}
        tested = Pipeline(**settings, backend=backend)
    person, *_ = tested.process(portrait_image).people
    (built_in,) = pipeline.process(portrait_image, heads=[person.box]).people
    assert 0 <= person.confidence <= 1
    assert 0 <= person.in_frame <= 1
    assert person.direction is not None
    eye_contact = (
        pytest.approx(built_in.eye_contact, abs=0.05) if "image" in card.input_modalities else None
    )
    if "head_gaze" in card.NETWORKS and name != DEFAULT_HELPER_MODEL:
        assert 0 < person.eye_contact < 1
    else:
        assert person.eye_contact == eye_contact
    assert card.name == name
    assert all(model.card.terms in caplog.text for model in tested.models.roles.values())
    assert tested.models.roles.keys() & {"depth", "pose"} == card.input_modalities - {"image"}
    if card.weights:
        assert card.weights.licence
        assert ("non-commercial" in card.weights.licence) == ("non-commercial" in card.terms)


@pytest.mark.parametrize("name", list_models_for_roles("ego"))
@pytest.mark.usefixtures("temporary_cache")
def test_every_egocentric_card_runs_and_states_its_terms(name, stub_cards, landscape_image, caplog):
    with caplog.at_level(logging.INFO, "gaze_perception"):
        pipeline = Pipeline(ego=True, ego_model=stub_cards[name])
    ego = pipeline.process(landscape_image).ego
    assert 0 < ego.target[0] < 640
    assert 0 < ego.confidence <= 1
    assert find_model(name).card.terms in caplog.text


@pytest.mark.parametrize(
    ("name", "hints"),
    [
        ("tonini", ["setting weights", "https://github.com/francescotonini/"]),
        ("egogazevit", ["setting ego_weights"]),
        *((name, ["setting weights"]) for name in ("multimodal", "privacy", "fov3d", "sharingan")),
        ("large", ["setting weights"]),
    ],
)
@pytest.mark.parametrize("command", ["build", "fetch"])
def test_a_card_without_weights_explains_how_to_obtain_them(run_cli, command, name, hints):
    status, _, errors = run_cli("models", command, name)
    (line,) = (line for line in errors.splitlines() if "model 'auto'" not in line)
    assert status == 2
    assert all(hint in line for hint in [*hints, f"gaze train {name} --data DATA --out DIRECTORY"])


@pytest.mark.parametrize("name", ["lite", "nano"])
def test_the_built_in_weights_are_small_and_credited(name):
    card = find_model(name).card
    assert (BUILT_IN_CARD_DIRECTORY / card.weights.file).stat().st_size < 16e6
    assert all(
        dataset.credit in (BUILT_IN_CARD_DIRECTORY / "LICENSE").read_text()
        for dataset in card.training_data
    )


def test_weights_with_the_wrong_hash_are_rejected(tmp_path):
    (tmp_path / "lite.safetensors").write_bytes(b"something else")
    with pytest.raises(GazeError, match="SHA-256"):
        Pipeline(model=write_card("lite", tmp_path))


def test_a_card_written_by_0_1_0_round_trips(repository_root, tmp_path):
    old = repository_root / "test/models/lite-0.1.0.yaml"
    read_card(old).save(tmp_path / "again.yaml")
    assert yaml.safe_load((tmp_path / "again.yaml").read_text()) == yaml.safe_load(old.read_text())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [", "not valid YAML"),
        ("name: x", "architecture"),
        ("architecture: mtgs", "format"),
        ("{architecture: gazelle, weights: {file: ../x, url: here}}", "plain name"),
        ("{architecture: mtgs, inputs: {window: [-0.2, -0.1, 0]}}", "0 in the middle"),
    ],
)
def test_an_invalid_card_reports_the_error(tmp_path, text, message):
    (tmp_path / "card.yaml").write_text(text)
    with pytest.raises(GazeError, match=message):
        read_card(tmp_path / "card.yaml")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "deimv2"}, "give it as detector"),
        ({"model": "midas"}, "give it as depth_model"),
        ({"model": "tonini", "weights": "own.pt", "depth_model": "lite"}, "not estimate depth"),
        ({"model": "fov3d", "weights": "own.pt", "depth_model": "midas"}, "point cloud"),
        ({"model": "privacy", "weights": "own.pt", "pose_model": "midas"}, "not estimate pose"),
        ({"model": "clip"}, "give it as cue_model"),
        ({"head_model": "large"}, "head_model 'large' has no weights"),
        ({"eye_model": "lite"}, "eye_model 'lite' does not read eyes"),
        ({"detector": "gazelle"}, "does not detect heads"),
        ({"model": BUILT_IN_CARD_DIRECTORY / "lite.safetensors"}, "path of a YAML model card"),
    ],
)
def test_a_model_in_an_unsupported_role_is_rejected(settings, message):
    with pytest.raises(GazeError, match=message):
        Pipeline(**settings)
