# A rectangle in the image. The origin is the image's top left corner.

float32 x0  # left edge, pixels
float32 y0  # top edge, pixels
float32 x1  # right edge, pixels
float32 y1  # bottom edge, pixels
