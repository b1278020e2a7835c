format: 1
name: vitpose
description: ViTPose-B with its simple decoder, which estimates skeletons for the models that read them. It
  is the default pose_model.
architecture: vitpose
weights:
  file: vitpose-base-simple.safetensors
  url: https://huggingface.co/usyd-community/vitpose-base-simple/resolve/a93ac0c67e0b7e2c55287d21d4c460c8f3c54d45/model.safetensors
  sha256: 85375373893ddd3641f3912821073e53f5435f9e966e1dca59d004454bfe4fdf
  licence: Apache-2.0
inputs:
  height: 256
  width: 192
terms: Its weights are by Xu et al. at the University of Sydney, under Apache-2.0.
commercial_use: true
trained_on: COCO keypoints.
