# One person's engagement with the robot.

string APPROACHING=approaching
string PASSING=passing
string PRESENT=present
string ENGAGED=engaged
string LEAVING=leaving

# With ENGAGED, a kind of AttentionEvent.
string ADDRESSING_ROBOT=addressing_robot

string LIVE=live                # has moved or blinked as a person does
string UNCONFIRMED=unconfirmed  # has not, so far
string FLAT=flat                # depth shows a picture
string WRONG_SIZE=wrong_size    # likewise

uint32 id          # track id, the same as in Gaze
string state       # from APPROACHING to LEAVING; ENGAGED exactly while that event is ongoing
float32 score      # the lowest of attention, nearness and stillness, 0 to 1; 0 for a picture
float32 attention  # on the robot or one of its regions, 0 to 1
string liveness    # from LIVE to WRONG_SIZE

float32 distance              # from the camera, metres
float32 distance_uncertainty  # its standard deviation
bool is_estimate              # distance and position come from the head's size and not from depth

geometry_msgs/Point position    # of the head, metres, in the image's optical frame
geometry_msgs/Vector3 velocity  # m/s along the same axes, without the robot's own motion; NaN if unknown
