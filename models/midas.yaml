format: 1
name: midas
description: MiDaS DPT-Large, which estimates relative depth for the models that need it. It is the
  default depth_model.
architecture: dpt
weights:
  file: dpt-large.safetensors
  url: https://huggingface.co/Intel/dpt-large/resolve/bc15f29aa3a80d532f2ed650b5e16ac48d8958f9/model.safetensors
  sha256: c173e7fd575c4d6c2164621063fed3a0e7e2eb6adbfb7c1845b364bc0fed9ce8
  licence: Apache-2.0
inputs:
  scene_size: 384
terms: Its weights are by Ranftl et al. at Intel, under Apache-2.0.
commercial_use: true
trained_on: MIX 6, 1.4 million images of several depth datasets (Ranftl et al. 2021).
