# The events that have started and not ended, with their durations so far.

std_msgs/Header header    # the newest image's stamp and frame
AttentionEvent[] ongoing  # empty if there are none
