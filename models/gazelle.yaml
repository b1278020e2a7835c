format: 1
name: gazelle
description: Gaze-LLE on DINOv2 ViT-B/14, trained on GazeFollow and then VideoAttentionTarget.
architecture: gazelle
encoder:
  file: dinov2-base.safetensors
  url: https://huggingface.co/facebook/dinov2-base/resolve/f9e44c814b77203eaa57a6bdbbd535f21ede1415/model.safetensors
  sha256: d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841
  licence: Apache-2.0
weights:
  file: gazelle_dinov2_vitb14_inout.pt
  url: https://github.com/fkryan/gazelle/releases/download/v1.0.0/gazelle_dinov2_vitb14_inout.pt
  sha256: 451f76e5a1fa14429283d8612785d9aa94362f4754cb8a27d650482e3a2ac00e
  licence: MIT
inputs:
  scene_size: 448
terms: Its weights are by Ryan et al., under the MIT licence.
commercial_use: true
trained_on: GazeFollow, then VideoAttentionTarget. The encoder is trained on LVD-142M.
published_in: Ryan et al. 2025, arXiv 2412.09586. The GazeFollow score is from before the training on
  VideoAttentionTarget.
published_scores:
  gazefollow_average_distance: 0.104
  videoattentiontarget_distance: 0.107
  videoattentiontarget_in_frame_ap: 0.897
