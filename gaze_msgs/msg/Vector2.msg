# A point or a direction in the image. The field that holds it gives the unit.

float32 x  # to the right; NaN if unknown
float32 y  # down; NaN if unknown
