format: 1
name: gazelle-large
description: Gaze-LLE on DINOv2 ViT-L/14, trained on GazeFollow and then VideoAttentionTarget.
architecture: gazelle
encoder:
  file: dinov2-large.safetensors
  url: https://huggingface.co/facebook/dinov2-large/resolve/47b73eefe95e8d44ec3623f8890bd894b6ea2d6c/model.safetensors
  sha256: 399fba97a95f22c36834418bc69373364a99af3a1153da1c0fb31db567c92e23
  licence: Apache-2.0
weights:
  file: gazelle_dinov2_vitl14_inout.pt
  url: https://github.com/fkryan/gazelle/releases/download/v1.0.0/gazelle_dinov2_vitl14_inout.pt
  sha256: e48136e4efad6bb91182a51a2fb365c2202d974e5e449145a21348aca7b5d0b1
  licence: MIT
inputs:
  scene_size: 448
terms: Its weights are by Ryan et al., under the MIT licence.
commercial_use: true
trained_on: GazeFollow, then VideoAttentionTarget. The encoder is trained on LVD-142M.
published_in: Ryan et al. 2025, arXiv 2412.09586. The GazeFollow score is from before the training on
  VideoAttentionTarget.
published_scores:
  gazefollow_average_distance: 0.099
  videoattentiontarget_distance: 0.103
  videoattentiontarget_in_frame_ap: 0.903
