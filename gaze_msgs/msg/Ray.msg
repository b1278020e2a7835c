# One person's line of sight, in the image's optical frame.

uint32 id                        # track id, the same as in Gaze
geometry_msgs/Point origin       # the middle of the head's visible surface, metres
geometry_msgs/Vector3 direction  # a unit vector; NaN if unknown
float32 length                   # metres to the target or the camera; NaN if only a direction is known
