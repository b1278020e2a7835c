format: 1
name: deimv2
description: Head detection with DEIMv2 Pico Wholebody34, as an ONNX file. Select it with detector.
architecture: onnx_heads
weights:
  file: deimv2_hgnetv2_pico_wholebody34_340query_n_batch_640x640.onnx
  url: https://github.com/PINTO0309/gazelle-dinov3/releases/download/weights/deimv2_hgnetv2_pico_wholebody34_340query_n_batch_640x640.onnx
  licence: Apache-2.0
inputs:
  scene_size: 640
  image: input_bgr
  channels: bgr
outputs:
  detections: label_xyxy_score
  head_class: 7
terms: Its weights are by Katsuya Hyodo, under Apache-2.0. No SHA-256 is published for them, so the
  download is not verified.
commercial_use: true
trained_on: Its author's own labels for 34 body classes. The origin of the photos was not verified.
