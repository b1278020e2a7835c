# The engagement of the people in one image.

std_msgs/Header header  # the image's own stamp and frame
Engagement[] people     # one for each Gaze, in the same order
