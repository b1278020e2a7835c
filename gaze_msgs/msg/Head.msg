# One head, seen from any side.

uint32 id      # track id, from 1, never reused while the model stays loaded; 0 if not tracked
Box box        # pixels
float32 score  # the detector's score, 0 to 1; NaN if unknown
