# The relations in one image. They agree with each other and with its GazeArray.

std_msgs/Header header      # the image's own stamp and frame
uint32 image_width          # pixels
uint32 image_height         # pixels
SocialRelation[] relations  # empty if there are none
