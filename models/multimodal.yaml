format: 1
name: multimodal
description: A gaze cone over the image, its depth and its skeletons, fused by attention. It runs from
  a checkpoint that you trained.
architecture: multimodal
inputs:
  scene_size: 224
  crop_size: 224
  modalities: [image, depth, pose]
  heads_from: image
  fusion: early
terms: The terms of the weights that you supply apply.
commercial_use: null
trained_on: The data of the weights that you supply.
published_in: Gupta, Tafasca and Odobez, A Modular Multimodal Architecture for Gaze Target Prediction,
  CVPR Workshops 2022. The scores are of the authors' own weights, which do not fit this card.
published_scores:
  gazefollow_auc: 0.943
  gazefollow_average_distance: 0.114
  videoattentiontarget_auc: 0.913
  videoattentiontarget_distance: 0.110
