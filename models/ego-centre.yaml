format: 1
name: ego-centre
description: A naive baseline, always the centre of the image.
architecture: ego_naive
inputs:
  point: [0.5, 0.5]
terms: It is a baseline.
commercial_use: true
trained_on: Nothing.
published_in: Unified and Multimodal Learning for Gaze Prediction in Naturalistic Settings, EPFL 2025, table 8.1.
published_scores:
  rlr_chat_mean_distance: 0.107
  rlr_chat_looking_at_head_f1: 0.237
