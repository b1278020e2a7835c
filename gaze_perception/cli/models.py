"""`gaze models`: list and download models, and build their engines."""

import json
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from gaze_perception.cli.options import AsJson, print_result, with_settings
from gaze_perception.config.settings import Settings
from gaze_perception.inference.download import get_cache_directory
from gaze_perception.models.auxiliary_models import find_input_models
from gaze_perception.models.registry import (
    DEFAULT_HELPER_MODEL,
    ModelSpec,
    find_model,
    list_built_in_models,
)
from gaze_perception.models.terms import get_commercial_use

app = typer.Typer(help="List, download and prepare models.", no_args_is_help=True)


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List the built-in models, with their published average distance on GazeFollow."""
    rows = [_describe_model(find_model(name)) for name in list_built_in_models()]
    if as_json:
        print(json.dumps(rows))
        return
    columns = "name", "gives", "licence", "commercial use", "fetched", "published distance"
    table = Table(*columns, box=None)
    for row in rows:
        distance = row["published_scores"].get("gazefollow_average_distance")
        cells = row["name"], ", ".join(row["gives"]), row["licence"], row["commercial_use"]
        table.add_row(*cells, "yes" if row["fetched"] else "no", distance and f"{distance:.3f}")
    Console(width=140).print(table)
    print(
        f"\nModels without head detection or eye contact use {DEFAULT_HELPER_MODEL}, "
        "whose terms then also apply; config/commercial.yaml avoids it."
    )


@app.command()
def fetch(
    names: Annotated[
        list[str],
        typer.Argument(metavar="MODEL...", help="Built-in model names or paths of model cards."),
    ],
) -> None:
    """Download and verify models, and the default model for head detection and eye contact."""
    for model in [find_model(name) for name in dict.fromkeys([*names, DEFAULT_HELPER_MODEL])]:
        model.require_weights()
        for file in model.files:
            model.fetch(file)
        print(f"{model.card.name} is fetched. {model.card.terms}")
        for role, estimator in find_input_models(model.card, Settings()).items():
            print(f"To estimate {role} it also needs: gaze models fetch {estimator.card.name}")
    print(f"For a robot with no network, copy {get_cache_directory()}")


@app.command()
@with_settings
def build(
    settings: Settings,
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[MODEL]", help="Equivalent to --model, --ego-model or --cue-model."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Download, export, build and verify a model's engines ahead of the first start."""
    from gaze_perception.models.loading import load_models

    if name and name != "auto" and "ego" in find_model(name).card.NETWORKS:
        settings = settings.with_overrides(ego=True, ego_model=name)
    elif name and name != "auto" and "cues" in find_model(name).card.NETWORKS:
        settings = settings.with_overrides(cue_model=name, cues=settings.cues or "any")
    elif name:
        settings = settings.with_overrides(model=name)
    loaded = load_models(settings)
    error = max(engines.error for engines in loaded.engines.values())
    print_result(
        {**loaded.get_summary(), "engine_error": error, "cache": str(get_cache_directory())},
        as_json,
    )


def _describe_model(model: ModelSpec) -> dict:
    card, weights = model.card, model.card.weights
    return {
        "name": card.name,
        "description": card.description,
        "gives": list(card.NETWORKS),
        "licence": weights and weights.licence,
        "terms": card.terms,
        "commercial_use": get_commercial_use(model),
        "trained_on": card.trained_on or "; ".join(data.name for data in card.training_data),
        "source": weights and weights.url,
        "sha256": weights and weights.sha256,
        "fetched": model.is_fetched() and not model.lacks_weights,
        "published_scores": card.published_scores or {},
        "measured_scores": card.measured_scores,
    }
