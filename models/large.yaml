format: 1
name: large
description: Gaze targets and eye contact from a frozen DINOv2 ViT-L/14, for GPUs and recordings. It runs
  from a checkpoint that you trained.
architecture: large
encoder:
  file: dinov2-large.safetensors
  url: https://huggingface.co/facebook/dinov2-large/resolve/47b73eefe95e8d44ec3623f8890bd894b6ea2d6c/model.safetensors
  sha256: 399fba97a95f22c36834418bc69373364a99af3a1153da1c0fb31db567c92e23
  licence: Apache-2.0
inputs:
  scene_size: 392
  crop_size: 168
  crop_scale: 1.5
terms: The terms of the weights that you supply apply.
commercial_use: null
trained_on: The data of the weights that you supply.
