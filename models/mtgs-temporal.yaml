format: 1
name: mtgs-temporal
description: MTGS over five frames. Its results are delayed by 0.2 s.
architecture: mtgs
weights:
  file: mtgs-vsgaze.ckpt
  url: https://huggingface.co/Idiap/mtgs-vsgaze/resolve/main/mtgs-vsgaze.ckpt
  sha256: 1b5db64e2fc13945e07c570a6686efda38c1d99400b263e1b7c80677862c267a
  licence: CC BY-NC 4.0, non-commercial
inputs:
  scene_size: 448
  crop_size: 224
  mean: [0.44232, 0.40506, 0.36457]
  std: [0.28674, 0.27776, 0.27995]
  route: eval
  detected_margin: 0.1
  null_slots: 1
  most_people: 64
  window: [-0.2, -0.1, 0, 0.1, 0.2]  # every third frame at 30 Hz
terms: Its weights are by Gupta et al. at Idiap, and for non-commercial use only (CC BY-NC 4.0).
commercial_use: false
trained_on: GazeFollow, then VSGaze.
published_in: Section 6.2.4 of Unified and Multimodal Learning for Gaze Prediction in Naturalistic
  Settings, EPFL 2025, which gives no scores for this model and found it little better than mtgs.
