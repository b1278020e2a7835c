# A relation that lasts. Every start is followed by an end with the same id.

string START=start
string ONGOING=ongoing
string END=end

std_msgs/Header header  # of the image that settled it, or of the last one if images stopped

uint32 id                      # from 1, never reused while the model stays loaded
string phase                   # one of the constants; ongoing appears only in AttentionState
builtin_interfaces/Time start  # the stamp at which it was first seen
float32 duration               # seconds from then until it was last seen

# The rest is as in SocialRelation, when last seen.
string kind                    # one of SocialRelation's constants
uint32[] people                # track ids
float32 score                  # 0 to 1
Vector2 target                 # pixels; NaN for eye_contact and mutual_gaze
geometry_msgs/Point target_3d  # metres, in the image's optical frame; NaN if unknown
string object                  # empty if none is known
uint32 looked_at               # 0 if there is none
