format: 1
name: dfine
description: D-FINE-N, a real-time DETR for the same 80 kinds of object, as an ONNX file. Select it with
  object_model.
architecture: onnx_objects
weights:
  file: dfine_n_coco.onnx
  url: https://huggingface.co/onnx-community/dfine_n_coco-ONNX/resolve/380d2839c327efaf65dd0fe0c2c10ab7fadd5473/onnx/model.onnx
  sha256: 0f684f409618ee8a822410e754a29caa817d1aa16283ce89cad936d0a48e2f35
  licence: Apache-2.0
inputs:
  scene_size: 640
  image: pixel_values
  channels: rgb
  std: [255, 255, 255]
outputs:
  boxes: pred_boxes
  scores: logits
  box_format: cxcywh
  box_unit: fraction
  activation: sigmoid
classes: [person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
  fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear,
  zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball,
  kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass, cup,
  fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza,
  donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv, laptop, mouse, remote,
  keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors,
  teddy bear, hair drier, toothbrush]
terms: Its weights are by Peng et al. at the University of Science and Technology of China, under
  Apache-2.0.
commercial_use: true
trained_on: COCO 2017, on a pretrained backbone.
