# Something in the image that people may look at.

string name  # a class or a label; objects of one name share their events
Box box      # pixels
