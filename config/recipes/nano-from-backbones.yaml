# For labels, for a teacher's predictions, or for both. scripts/pretraining has the full-size recipe.
description: nano, trained from ImageNet backbones.
trains: nano
backbones: {scene: mobilenetv4_conv_small, head: mobilenetv4_conv_small}
schedule:
  epochs: 60
  batch_size: 32
  learning_rate: 1.5e-3
  weight_decay: 0.05
  warm_up_share: 0.05
  rate_factors: {backbone: 0.6}
augmentation: {crop: 0.5, cut_off: 0.3, mirror: 0.5, colour: 0.5, box_jitter: 0.5}
losses: {heatmap: 1, direction: 6, in_frame: 1, towards: 3, eye_contact: 2, head_score: 1.5, head_box: 1}
most_people: 3
