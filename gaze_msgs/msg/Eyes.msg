# One person's head pose and eyes. Angles are radians, with the signs of REP-103 for a face whose
# x is forward, y left and z up. An unknown number is NaN.

string OPEN=open
string CLOSED=closed
string COVERED=covered          # by sunglasses or deep shadow
string TOO_SMALL=too_small
string TURNED_AWAY=turned_away
string NO_FACE=no_face

uint32 id      # track id, the same as in Gaze
string status  # unless OPEN or CLOSED, eye contact comes from the head alone; empty without an eye model

# All are zero for an upright face that points against the optical axis.
float32 head_yaw    # positive to the person's left, which is the image's right
float32 head_pitch  # positive downwards
float32 head_roll   # positive towards the person's right shoulder

float32 openness  # from 0 for shut to 1 for wide open
float32 yaw       # of the eyes, relative to the head
float32 pitch

geometry_msgs/Vector3 direction  # the line of sight: a unit vector in the image's optical frame
float32 uncertainty              # the expected angular error of direction
float32 ray_uncertainty          # the expected angular error of this person's Ray
