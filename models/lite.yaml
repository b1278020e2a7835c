format: 1
name: lite
description: Heads, gaze targets and eye contact from small heads on a frozen DINOv2 ViT-S/14.
architecture: lite
encoder:
  file: dinov2-small.safetensors
  url: https://huggingface.co/facebook/dinov2-small/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors
  sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
  licence: Apache-2.0
weights:
  file: lite.safetensors
  sha256: 44b8b18c1b39403ff62ff6f176be52b8ac974a4d36c7f2e359eadc4cc68aa9f8
  licence: non-commercial research
inputs:
  scene_size: 336
  crop_size: 140
  crop_scale: 1.5
terms: Its weights are for non-commercial research only, since they were trained on GazeFollow, SCUT-HEAD,
  Stanford 40 and COCO; Apache-2.0 covers the code alone.
commercial_use: false
training_data:
- name: GazeFollow subset
  folder: gaze
  credit: Recasens, Khosla, Vondrick and Torralba 2015. Head boxes by Chong et al. 2018, and a few by
    Tafasca et al. 2024.
  terms: Research use only; the boxes by Tafasca et al. are CC BY-NC. It includes people from GazeFollow's
    test set, so this model must never be scored on that benchmark.
  labels_sha256: 631b9c2dc1c5156d875f18359b4be4e7c6edc895673b3f4133c7fe3d400a7765
- name: SCUT-HEAD part B
  folder: heads
  split: train
  credit: Peng et al. 2018.
  terms: Academic research only.
  labels_sha256: 3a1118475597873ba15c91941a925a6034429b979eeff9f2918e68d0374b4a23
- name: Stanford 40 Actions photos, model-labelled
  folder: unlabelled
  credit: Yao et al. 2011.
  terms: Research use only.
- name: COCO photos and eye keypoints, with model-labelled heads
  folder: keypoints
  credit: Lin et al. 2014.
  terms: Each photo is under its own Flickr terms; COCO's labels are CC BY 4.0.
  labels_sha256: c231c0df24ae3d8d068921290ca2f42acdb3b4150f4b4373b81883a85ac23678
retrain: gaze train lite --data DATA --out DIRECTORY, in commit 3727a52
scores_method: Development figures. Head scores are on photos that the detector never saw. Gaze scores
  are out of fold, over five folds grouped by photo. docs/measurements.md defines each.
measured_scores:
  average_distance: 0.1352
  minimum_distance: 0.0791
  auc: 0.9332
  people: 451
  mean_confidence: 0.389
  annotators_near_target: 0.514
  target_valid_share: 0.9424
  eye_contact_false_share: 0.0223
  looking_at_head_photos: 315
  looking_at_head_people: 577
  looking_at_head_positives: 121
  looking_at_head_raised: 144
  looking_at_head_precision: 0.375
  looking_at_head_recall: 0.4463
  point_in_box_raised: 105
  point_in_box_precision: 0.3048
  point_in_box_recall: 0.2645
  heads_found: 0.98
  head_precision: 0.896
  head_recall: 0.9186
  model_labelled_eye_contact_heads: 1199
  model_labelled_eye_contact_positives: 270
  model_labelled_eye_contact_ap: 0.8521
  model_labelled_eye_contact_precision: 0.7695
  model_labelled_eye_contact_recall: 0.7296
  model_labelled_eye_contact_given_a_target: 0.0519
  model_labelled_in_frame_heads: 351
  model_labelled_in_frame_positives: 128
  model_labelled_in_frame_ap: 0.9414
  model_labelled_in_frame_accuracy: 0.8832
  turn_heads: 659
  turn_error_degrees: 21.568
