# Something that holds between people, or a person and a thing, in one image.

string LOOKING_AT_HEAD=looking_at_head
string MUTUAL_GAZE=mutual_gaze
string SHARED_ATTENTION=shared_attention
string EYE_CONTACT=eye_contact
string LOOKING_AT_OBJECT=looking_at_object
string JOINT_ATTENTION=joint_attention

string kind      # one of the constants; eye contact is with the robot
uint32[] people  # track ids: the looker and then the looked-at for looking_at_head, otherwise rising
float32 score    # 0 to 1

Vector2 target                 # what is looked at, pixels; NaN for eye_contact and mutual_gaze
geometry_msgs/Point target_3d  # metres, in the image's optical frame; NaN if unknown
string object                  # the name of the object at the target; empty if none is known
uint32 looked_at               # the id of the head at the target; 0 if there is none
