format: 1
name: nano
description: Heads, gaze targets and eye contact from two MobileNets. It is several times faster than lite
  on a CPU, needs no download, and is less accurate.
architecture: nano
weights:
  file: nano.safetensors
  sha256: 6efaf077acbd420bbbfcef6ad8a92c367852b925df2d69a055a6d0b33f5b2a0b
  licence: non-commercial research
inputs:
  scene_size: 320
  crop_size: 128
  crop_scale: 1.5
calibration:
  confidence: [1.214, 0.268]
  looking_at_head: [0.643, 0.401, -1.182]
terms: Its weights are for non-commercial research only, since they were trained on GazeFollow, NITEC,
  SCUT-HEAD, Stanford 40, COCO and PASCAL VOC; Apache-2.0 covers the code alone.
commercial_use: false
training_data:
- name: GazeFollow, part of its training set
  folder: gazefollow
  credit: Recasens, Khosla, Vondrick and Torralba 2015. Head boxes by Chong et al. 2018, and a few by
    Tafasca et al. 2024.
  terms: Research use only; the boxes by Tafasca et al. are CC BY-NC. No photo with a test label is among them.
- name: NITEC, on CelebA
  folder: nitec
  credit: Hempel et al. 2024. The photos are CelebA's, by Liu et al. 2015.
  terms: Non-commercial research only.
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
- name: COCO photos and body boxes
  folder: coco
  credit: Lin et al. 2014.
  terms: Each photo is under its own Flickr terms; COCO's labels are CC BY 4.0.
- name: PASCAL VOC 2012 photos
  folder: voc
  credit: Everingham et al. 2010.
  terms: Each photo is under its own Flickr terms.
retrain: scripts/pretraining; see docs/training.md
scores_method: Development figures, on photos that it never saw. docs/measurements.md defines each.
measured_scores:
  average_distance: 0.1492
  people: 451
  heads_found: 0.951
  head_precision: 0.879
  head_recall: 0.870
  false_heads_per_empty_photo: 0.038
