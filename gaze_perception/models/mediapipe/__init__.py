"""Face detection, face landmarks and irises with the weights of MediaPipe."""
