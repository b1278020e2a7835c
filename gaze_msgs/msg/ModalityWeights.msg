# How much a multimodal model took from each of its inputs, for everybody in one image.
# An image with nobody in it has no such message.

std_msgs/Header header  # the image's own stamp and frame
uint32[] ids            # track ids, in the order of GazeArray

float32[] image  # a share for each of ids; a person's three sum to 1
float32[] depth  # likewise; 0 if it is missing, or the model does not read it
float32[] pose   # likewise
