format: 1
name: tonini
description: Three ResNets, for the scene, its depth and the head. It runs from a checkpoint that you
  download from its authors, or that you trained.
architecture: tonini
weights_page: https://github.com/francescotonini/multimodal-across-domains-gaze-target-detection
inputs:
  scene_size: 224
  head_margin: 0  # the authors' GazeFollow checkpoint was trained with 0.1
terms: The terms of the weights that you supply apply. The repository of Tonini et al. is under the MIT
  licence, and names none for their checkpoints.
commercial_use: null
trained_on: The data of the weights that you supply.
published_in: Tonini, Beyan and Ricci, Multimodal Across Domains Gaze Target Detection, ICMI 2022, table 2.
  The scores are of the authors' own weights, without domain adaptation.
published_scores:
  gazefollow_auc: 0.927
  gazefollow_average_distance: 0.141
  videoattentiontarget_auc: 0.940
  videoattentiontarget_distance: 0.129
  goo_auc: 0.918
  goo_distance: 0.164
