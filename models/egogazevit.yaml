format: 1
name: egogazevit
description: EgoGazeViT, a ViT-B/16 and four decoding layers. No weights are published, so it runs from a
  checkpoint that you trained.
architecture: egogazevit
inputs:
  scene_size: 224
  microphones: 0
  imu: false
terms: The terms of your own weights apply.
commercial_use: null
trained_on: The data of the weights that you supply.
published_in: Unified and Multimodal Learning for Gaze Prediction in Naturalistic Settings, EPFL 2025, table 8.1.
  The scores are of the authors' own weights.
published_scores:
  rlr_chat_mean_distance: 0.096
  rlr_chat_looking_at_head_f1: 0.62
