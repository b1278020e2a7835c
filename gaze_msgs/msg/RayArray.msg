# The lines of sight in one image.

std_msgs/Header header  # the image's own stamp and frame
Ray[] rays              # one for each person whose head has depth; empty without depth
