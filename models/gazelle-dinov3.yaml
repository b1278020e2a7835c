format: 1
name: gazelle-dinov3
description: Gaze-LLE on DINOv3 ViT-S/16, as an ONNX file.
architecture: onnx_gaze
weights:
  file: gazelle_dinov3_vits16_inout_1x3x640x640_1xNx4.onnx
  url: https://github.com/PINTO0309/gazelle-dinov3/releases/download/weights/gazelle_dinov3_vits16_inout_1x3x640x640_1xNx4.onnx
  sha256: 503a290f23cbfa75631b388d03bd0edf59c10b2a96df1d5958d603ce50eb588a
  licence: DINOv3 License
inputs:
  scene_size: 640
  image: image_bgr
  channels: bgr
  boxes: bboxes_x1y1x2y2
outputs:
  heatmap: heatmap
  in_frame: inout
terms: Its weights are by Katsuya Hyodo, and contain DINOv3, so the DINOv3 License of Meta applies.
commercial_use: true
trained_on: GazeFollow, then VideoAttentionTarget. The encoder is trained on LVD-1689M.
published_in: The README of github.com/PINTO0309/gazelle-dinov3. The GazeFollow score is from before the
  training on VideoAttentionTarget.
published_scores:
  gazefollow_average_distance: 0.0992
  videoattentiontarget_distance: 0.1026
  videoattentiontarget_in_frame_ap: 0.9011
