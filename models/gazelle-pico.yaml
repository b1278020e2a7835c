format: 1
name: gazelle-pico
description: Gaze-LLE distilled into a small HGNetV2, as an ONNX file.
architecture: onnx_gaze
weights:
  file: gazelle_hgnetv2_pico_inout_distill_1x3x640x640_1xNx4.onnx
  url: https://github.com/PINTO0309/gazelle-dinov3/releases/download/weights/gazelle_hgnetv2_pico_inout_distill_1x3x640x640_1xNx4.onnx
  sha256: 05cead01802cc6538f4b36477494da4820cab8dc1394318498c6778dc1c02ec0
  licence: MIT
inputs:
  scene_size: 640
  image: image_bgr
  channels: bgr
  boxes: bboxes_x1y1x2y2
outputs:
  heatmap: heatmap
  in_frame: inout
terms: Its weights are by Katsuya Hyodo, under the MIT licence.
commercial_use: true
trained_on: GazeFollow, then VideoAttentionTarget. It is distilled from a model on DINOv3.
published_in: The README of github.com/PINTO0309/gazelle-dinov3. The GazeFollow score is from before the
  training on VideoAttentionTarget.
published_scores:
  gazefollow_average_distance: 0.1149
  videoattentiontarget_distance: 0.1245
  videoattentiontarget_in_frame_ap: 0.8861
