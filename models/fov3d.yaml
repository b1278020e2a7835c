format: 1
name: fov3d
description: A 3D field of view in the scene's point cloud, over the image. It runs from a checkpoint that
  you trained.
architecture: fov3d
inputs:
  scene_size: 384  # as many pixels as the authors' 512 x 288
  crop_size: 224
terms: The terms of the weights that you supply apply.
commercial_use: null
trained_on: The data of the weights that you supply.
published_in: 'Tafasca, Gupta and Odobez, ChildPlay: A New Benchmark for Understanding Children''s Gaze
  Behaviour, ICCV 2023. The scores are of the authors'' own weights, which do not fit this card.'
published_scores:
  gazefollow_auc: 0.936
  gazefollow_average_distance: 0.125
  videoattentiontarget_auc: 0.914
  videoattentiontarget_distance: 0.109
