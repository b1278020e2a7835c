extends: multimodal
description: The multimodal network on depth and skeletons alone.
inputs: {modalities: [depth, pose], heads_from: pose}
augmentation: {colour: }
