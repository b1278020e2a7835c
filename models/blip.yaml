format: 1
name: blip
description: BLIP ViT-B/16, which scores cues by image-text matching.
architecture: matching
weights:
  file: blip-itm-base-coco.bin
  url: https://huggingface.co/Salesforce/blip-itm-base-coco/resolve/main/pytorch_model.bin
  licence: BSD-3-Clause
config:
  file: blip-itm-base-coco.json
  url: https://huggingface.co/Salesforce/blip-itm-base-coco/resolve/main/config.json
tokenizer:
  file: blip-itm-base-coco-tokenizer.json
  url: https://huggingface.co/Salesforce/blip-itm-base-coco/resolve/main/tokenizer.json
inputs:
  scene_size: 384
  mean: [0.48145466, 0.4578275, 0.40821073]
  std: [0.26862954, 0.26130258, 0.27577711]
terms: Its weights are by Li et al. at Salesforce, under BSD-3-Clause.
commercial_use: true
trained_on: Captioned web images (Li et al. 2022), then COCO.
