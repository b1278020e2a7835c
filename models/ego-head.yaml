format: 1
name: ego-head
description: A naive baseline, the head nearest to the centre of the image, or the centre if there is none.
architecture: ego_naive
inputs:
  point: [0.5, 0.5]
  nearest_head: true
terms: It is a baseline.
commercial_use: true
trained_on: Nothing.
published_in: Unified and Multimodal Learning for Gaze Prediction in Naturalistic Settings, EPFL 2025, table 8.1.
published_scores:
  rlr_chat_mean_distance: 0.131
  rlr_chat_looking_at_head_f1: 0.543
