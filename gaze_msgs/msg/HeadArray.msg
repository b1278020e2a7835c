# The heads in one image.

std_msgs/Header header  # the image's own stamp and frame
uint32 image_width      # pixels
uint32 image_height     # pixels
Head[] heads            # empty if nobody is there
