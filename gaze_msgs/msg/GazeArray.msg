# Where everybody in one image looks.

std_msgs/Header header  # the image's own stamp and frame
uint32 image_width      # pixels
uint32 image_height     # pixels
Gaze[] gazes            # empty if nobody is there
