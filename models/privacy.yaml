format: 1
name: privacy
description: The multimodal network on depth and skeletons alone. It runs from a checkpoint that you trained.
architecture: multimodal
inputs:
  scene_size: 224
  crop_size: 224
  modalities: [depth, pose]
  heads_from: pose
  fusion: early
terms: The terms of the weights that you supply apply.
commercial_use: null
trained_on: The data of the weights that you supply.
published_in: Gupta, Tafasca and Odobez, A Modular Multimodal Architecture for Gaze Target Prediction,
  CVPR Workshops 2022. The scores are of the authors' own weights, which do not fit this card.
published_scores:
  gazefollow_auc: 0.928
  gazefollow_average_distance: 0.136
  videoattentiontarget_auc: 0.895
  videoattentiontarget_distance: 0.140
