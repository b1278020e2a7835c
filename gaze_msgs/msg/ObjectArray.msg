# The objects in one image.

std_msgs/Header header  # the image's own stamp and frame
uint32 image_width      # pixels; 0 for the size of the image that gaze_node reads
uint32 image_height     # pixels; likewise
Object[] objects        # empty if there are none
