format: 1
name: mediapipe
description: Head pose, eyelids and irises from MediaPipe's face detector, face mesh and iris model.
  As a detector, it finds only heads whose face is visible.
architecture: mediapipe
weights:
  file: mediapipe.safetensors
  sha256: 054fd8b4da25a0480f063895b3d347a37bb44bd625c463d4e0b610f4dfb9d6a2
  licence: Apache-2.0
inputs:
  scene_size: 384
  crop_size: 96
terms: Google's weights, from the mediapipe 0.10.21 wheel, under Apache-2.0.
commercial_use: true
trained_on: Google's own photos of faces, which are not published.
