# The head poses and eyes in one image.

std_msgs/Header header  # the image's own stamp and frame
Eyes[] people           # one for each Gaze, in the same order
