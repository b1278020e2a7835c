extends: multimodal
description: The multimodal network with late fusion, in which everybody shares one pass over the scene.
inputs: {fusion: late}
