# What a vision-language model makes of one person, for each name of the CuesArray.

uint32 id    # track id, the same as in Head
float32 age  # seconds from the image that was scored to that of the header

float32[] values  # the model's own: a cosine, or from a model that answers, the probability of yes
float32[] scores  # standard deviations above the cue's usual value; NaN until two have been scored
