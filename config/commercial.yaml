# Heads, gaze targets and eye contact from weights whose licences allow commercial use.
# It finds only heads whose face is visible. See docs/eyes.md#commercial-use.
/**/gaze_node:
  ros__parameters:
    model: gazelle  # MIT, on DINOv2 (Apache-2.0); on a CPU, gazelle-pico (MIT) is faster
    detector: mediapipe  # Apache-2.0
    eye_model: mediapipe
    head_model: none  # the built-in head models are for non-commercial research
