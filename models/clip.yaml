format: 1
name: clip
description: CLIP ViT-B/32, which scores cues by image-text matching. It is the default cue_model.
architecture: matching
weights:
  file: clip-vit-base-patch32.bin
  url: https://huggingface.co/openai/clip-vit-base-patch32/resolve/3d74acf9a28c67741b2f4f2ea7635f0aaf6f0268/pytorch_model.bin
  sha256: a63082132ba4f97a80bea76823f544493bffa8082296d62d71581a4feff1576f
  licence: MIT
config:
  file: clip-vit-base-patch32.json
  url: https://huggingface.co/openai/clip-vit-base-patch32/resolve/3d74acf9a28c67741b2f4f2ea7635f0aaf6f0268/config.json
tokenizer:
  file: clip-vit-base-patch32-tokenizer.json
  url: https://huggingface.co/openai/clip-vit-base-patch32/resolve/3d74acf9a28c67741b2f4f2ea7635f0aaf6f0268/tokenizer.json
  sha256: b556ac8c99757ffb677208af34bc8c6721572114111a6e0aaf5fa69ff0b8d842
inputs:
  scene_size: 224
  mean: [0.48145466, 0.4578275, 0.40821073]
  std: [0.26862954, 0.26130258, 0.27577711]
terms: Its weights are by Radford et al. at OpenAI, whose repository is under the MIT licence. Their model
  card puts deployed use and surveillance out of scope.
commercial_use: null
trained_on: 400 million image-caption pairs from the web, which are not published.
