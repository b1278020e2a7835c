"""`gaze eval`: scores a model on labelled images or clips."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import Field

from gaze_perception.cli.options import AsJson, print_result, with_settings
from gaze_perception.config.settings import NO_MODEL, NameOrPath, Settings

if TYPE_CHECKING:
    from gaze_perception.learning.scoring import Scores
    from gaze_perception.pipeline import Pipeline

logger = logging.getLogger(__name__)


class EvaluationSettings(Settings):
    smoothing: bool = Field(
        default=False, description="Smooth targets over a clip, as the node does and papers do not."
    )
    eye_model: NameOrPath = Field(
        default=NO_MODEL,
        description="auto lets the eyes move targets, as the node does and papers do not.",
    )


@with_settings
def evaluate(
    settings: EvaluationSettings,
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="Images with a labels.jsonl, or a public dataset.")
    ],
    split: Annotated[str | None, typer.Option(help="Score only the rows of this split.")] = None,
    rate: Annotated[
        float, typer.Option(min=1, help="Frame rate in Hz, for clips whose labels have none.")
    ] = 30,
    seed: Annotated[
        int, typer.Option(min=0, help="Seeds the bootstrap and the ICC's frame sampling.")
    ] = 0,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the worst cases, as PNG or JPEG.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score what is labelled: gaze targets given the heads, head detection or a wearer's gaze."""
    from gaze_perception.learning.datasets import read_dataset
    from gaze_perception.learning.scoring import score
    from gaze_perception.learning.scoring.worst_cases import write_sheet
    from gaze_perception.pipeline import Pipeline

    dataset = read_dataset(directory, split)
    if sheet:
        _check_sheet(sheet, directory, settings)
    pipeline = Pipeline(**settings.with_overrides(ego=dataset.role == "ego").model_dump())
    if dataset.overlaps_training_data(pipeline.models.roles[dataset.role].card):
        logger.warning("The model was trained on these labels, so the scores are biased.")

    scores = score(pipeline, dataset, rate=rate, seed=seed)
    _print_scores(scores, _describe_runtime(pipeline), as_json)
    if sheet:
        write_sheet(sheet, scores.worst, blank=settings.privacy)


def _check_sheet(sheet: Path, directory: Path, settings: Settings) -> None:
    from gaze_perception.io.writers import check_outputs
    from gaze_perception.learning.datasets import read_dataset
    from gaze_perception.learning.scoring.worst_cases import SHEET_KIND, check_sheet_name

    check_sheet_name(sheet)
    if sheet.exists():  # the images of the other splits must not be overwritten either
        samples = read_dataset(directory).samples
        image_paths = [path for sample in samples for path in (sample.path, sample.depth) if path]
        check_outputs([sheet], [*image_paths, *settings.list_files()])
        SHEET_KIND.check_replaceable(sheet)


def _describe_runtime(pipeline: "Pipeline") -> dict[str, object]:
    models = pipeline.models
    description: dict[str, object] = {
        **models.get_summary(),
        "smoothing": pipeline.settings.smoothing,
    }
    if ego := models.roles.get("ego"):
        description["ego_precision"] = models.engines[ego].precision
    weights_paths = {
        "weights": models.roles["gaze"].weights_override,
        "ego_weights": ego and ego.weights_override,
    }
    return description | {name: path for name, path in weights_paths.items() if path}


def _print_scores(scores: "Scores", description: dict[str, object], as_json: bool) -> None:
    report: dict[str, Any] = dict(scores.figures)
    if "mean_point_x" in report:  # in a model card's format
        report["mean_point"] = [round(report[f"mean_point_{axis}"], 4) for axis in "xy"]
    if as_json:
        report |= {"intervals": scores.intervals, "runtime": description}
    else:
        for name, (low, high) in scores.intervals.items():
            report[name] = f"{report[name]:.3f}  (95%: {low:.3f} to {high:.3f})"
        report["runtime"] = ", ".join(f"{name} {value}" for name, value in description.items())
    print_result(report, as_json)
