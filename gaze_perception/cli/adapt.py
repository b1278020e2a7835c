"""`gaze adapt`: unsupervised domain adaptation of a trained model to a new camera."""

from typing import Annotated

import typer

from gaze_perception.cli import train as shared
from gaze_perception.cli.options import AsJson, with_topics
from gaze_perception.config.settings import Settings, TopicSelection


@with_topics
def adapt(
    topics: TopicSelection,
    model: shared.ModelName,
    data: shared.Data,
    to: Annotated[str, typer.Option(help="A bag, a video or images from the new camera.")],
    out: shared.Out,
    recipe: shared.RecipeName = None,
    weights: shared.Weights = "",
    split: shared.Split = None,
    validate: shared.Validate = None,
    frames: shared.Frames = shared.DEFAULT_FRAME_COUNT,
    detector: shared.Detector = shared.DEFAULTS.detector,
    rotation: shared.Rotation = shared.DEFAULTS.rotation,
    epochs: shared.Epochs = None,
    batch_size: shared.BatchSize = None,
    seed: shared.Seed = None,
    devices: shared.Devices = 1,
    nodes: shared.Nodes = 1,
    workers: shared.Workers = None,
    depth_model: shared.DepthModel = shared.DEFAULTS.depth_model,
    as_json: AsJson = False,
) -> None:
    """Fine-tune on labelled data while aligning its features with those of unlabelled frames."""
    model_spec, resolved_recipe = shared.resolve_model_and_recipe(
        model, weights, recipe, "-adapt", epochs, batch_size, seed
    )
    from gaze_perception.io.sources import open_source
    from gaze_perception.learning import training
    from gaze_perception.learning.datasets.unlabeled import sample_unlabeled_frames
    from gaze_perception.learning.trainer import DistributedConfig

    distributed = DistributedConfig(devices, nodes, workers)
    settings = Settings().with_overrides(depth_model=depth_model)
    config = training.TrainingConfig(
        model_spec, resolved_recipe, data, out, split, validate, distributed, settings
    )
    training.resolve_task_type(config, adapts=True)
    camera_settings = Settings().with_overrides(detector=detector, rotation=rotation)
    unlabeled_samples = sample_unlabeled_frames(
        open_source(to, topics, encoding=camera_settings.encoding), camera_settings, frames
    )
    shared.print_trained_card(training.train(config, unlabeled_samples), config.card_file, as_json)
