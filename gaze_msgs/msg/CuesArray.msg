# Everybody's cues. It is published whenever new ones are ready, at most once in cue_period.

std_msgs/Header header  # the stamp and frame of the image with whose results they were ready
string[] names          # each cue's first wording; empty if people is
Cues[] people           # those of that image who have been scored
