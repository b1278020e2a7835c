# Where one person looks.

uint32 id  # track id, the same as in Head
Box box    # the head, pixels

Vector2 target       # the best point inside the image, pixels; always set, so check target_valid
float32 confidence   # probability that a target in the image is within a tenth of it from target
bool target_valid    # false if the look leaves the picture or goes to the robot
bool looks_at_robot  # eye_contact has reached its threshold; false if that is unknown

float32 in_frame     # probability that the person looks at something in the picture; NaN if unknown
float32 eye_contact  # probability that the person looks into the camera; NaN if unknown
float32 speaking     # probability that the person speaks; NaN if unknown

Vector2 direction              # unit vector of the look in the image plane; NaN if unknown
geometry_msgs/Point head_3d    # metres, in the image's optical frame; NaN if unknown
geometry_msgs/Point target_3d  # metres, in the image's optical frame; NaN if unknown
