# The people in one image, in the target frame.

std_msgs/Header header  # the image's own stamp, and the target frame
WorldGaze[] people      # one for each Gaze, in the same order
