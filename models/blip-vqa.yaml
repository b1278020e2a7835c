format: 1
name: blip-vqa
description: BLIP ViT-B/16, which scores each cue by visual question answering. Intended for recordings.
architecture: answering
weights:
  file: blip-vqa-base.safetensors
  url: https://huggingface.co/Salesforce/blip-vqa-base/resolve/787b3d35d57e49572baabd22884b3d5a05acf072/model.safetensors
  sha256: 33786eed34def0c95fa948128cb4386be9b9219aa2c2e25f1c9c744692121bb7
  licence: BSD-3-Clause
config:
  file: blip-vqa-base.json
  url: https://huggingface.co/Salesforce/blip-vqa-base/resolve/787b3d35d57e49572baabd22884b3d5a05acf072/config.json
  sha256: 689a09e2a9980b7fcad329271c032254fde23b1ee7a90c67b003e1867dc9c098
tokenizer:
  file: blip-vqa-base-tokenizer.json
  url: https://huggingface.co/Salesforce/blip-vqa-base/resolve/787b3d35d57e49572baabd22884b3d5a05acf072/tokenizer.json
  sha256: d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66
inputs:
  scene_size: 384
  mean: [0.48145466, 0.4578275, 0.40821073]
  std: [0.26862954, 0.26130258, 0.27577711]
  blur: true
terms: Its weights are by Li et al. at Salesforce, under BSD-3-Clause.
commercial_use: true
trained_on: Captioned web images (Li et al. 2022), then VQAv2 and Visual Genome.
