format: 1
name: sharingan
description: A token for each person in a ViT, and a social predictor on those tokens. It runs from a
  checkpoint that you trained.
architecture: sharingan
inputs:
  scene_size: 224
  crop_size: 224
  most_people: 64
terms: The terms of the weights that you supply apply.
commercial_use: null
trained_on: The data of the weights that you supply.
published_in: Unified and Multimodal Learning for Gaze Prediction in Naturalistic Settings, EPFL 2025, tables
  6.1 to 6.3, with the graph. The scores are of the authors' own weights, which do not fit this card.
published_scores:
  videoattentiontarget_looking_at_head_ap: 0.902
  uco_laeo_mutual_gaze_ap: 0.946
  videocoatt_shared_attention_ap: 0.604
