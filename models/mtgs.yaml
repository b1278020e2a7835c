format: 1
name: mtgs
description: MTGS on DINOv2 ViT-B/14, trained on VSGaze. It also scores who looks at whom.
architecture: mtgs
weights:
  file: mtgs-static-vsgaze.ckpt
  url: https://huggingface.co/Idiap/mtgs-static-vsgaze/resolve/dc0e35b2f37bd594cccdd5177ea9317a6e131d02/mtgs-static-vsgaze.ckpt
  sha256: 30f340477ec5c7f5cc48e905b2f35565b3714e29dda03956d3b6d9a77421d31f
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
terms: Its weights are by Gupta et al. at Idiap, and for non-commercial use only (CC BY-NC 4.0).
commercial_use: false
trained_on: GazeFollow, then VSGaze.
published_in: Table 6.6 of Unified and Multimodal Learning for Gaze Prediction in Naturalistic Settings,
  EPFL 2025. The GazeFollow score is from before the training on VSGaze.
published_scores:
  gazefollow_average_distance: 0.098
  videoattentiontarget_distance: 0.096
  videoattentiontarget_in_frame_ap: 0.878
  vsgaze_distance: 0.089
  vsgaze_in_frame_ap: 0.960
  vsgaze_looking_at_head_f1: 0.832
  vsgaze_mutual_gaze_f1: 0.621
  vsgaze_shared_attention_ap: 0.595
