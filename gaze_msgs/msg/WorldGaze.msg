# One person's head, gaze ray and target in the target frame. An unknown number is NaN.

uint32 id  # track id, the same as in Gaze

geometry_msgs/Point head         # metres
geometry_msgs/Point target       # known with depth, and for a look at a head or a 3D region
geometry_msgs/Vector3 direction  # a unit vector from head
geometry_msgs/Vector3 velocity   # of the head, m/s, without the robot's own motion

bool is_estimate               # head, or a head that is the target, is located by its size and not by depth
float32 head_uncertainty       # the standard deviation of head along the line to the camera, metres
float32 direction_uncertainty  # the expected angular error of direction, radians
