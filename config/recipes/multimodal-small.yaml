extends: multimodal
description: A gaze cone over the image and its depth at 64 pixels, which a CPU can train.
backbones: {scene: efficientnet_b0}
inputs: {scene_size: 64, crop_size: 64, crop_scale: 1.1, modalities: [image, depth], target: median}
sizes: {channels: 16}
schedule:
  epochs: 16
  batch_size: 16
  learning_rate: 4e-3
  weight_decay: 0.05
  warm_up_share: 0.1
  rate_factors: {encoder: 0.25, backbone: 0.75}
augmentation: {crop: 0.8, drop_modality: 0.1}
losses: {heatmap: 30, direction: 2}
find_heads: true
target_spread: 0.15
