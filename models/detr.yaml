format: 1
name: detr
description: DETR with a ResNet-50, which names 80 kinds of everyday object. Select it with object_model.
architecture: detr
weights:
  file: detr-resnet-50.safetensors
  url: https://huggingface.co/facebook/detr-resnet-50/resolve/1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b/model.safetensors
  sha256: 830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81
  licence: Apache-2.0
inputs:
  scene_size: 640
classes: [null, person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
  fire hydrant, null, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant,
  bear, zebra, giraffe, null, backpack, umbrella, null, null, handbag, tie, suitcase, frisbee, skis,
  snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket,
  bottle, null, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange,
  broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, null,
  dining table, null, null, toilet, null, tv, laptop, mouse, remote, keyboard, cell phone,
  microwave, oven, toaster, sink, refrigerator, null, book, clock, vase, scissors, teddy bear,
  hair drier, toothbrush, null]
terms: Its weights are by Carion et al. at Facebook AI, under Apache-2.0.
commercial_use: true
trained_on: COCO 2017, on a backbone that was trained on ImageNet.
