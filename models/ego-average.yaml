format: 1
name: ego-average
description: A naive baseline, always the mean gaze point of the training data, here five kitchen
  clips; for your own camera, copy the card and set point to the mean_point that gaze eval reports.
architecture: ego_naive
inputs:
  point: [0.4902, 0.5293]
terms: It is a baseline.
commercial_use: null
training_data:
- name: The sample data of Deep Future Gaze
  folder: egocentric
  credit: Zhang et al. 2017; the scenes appear to be GTEA Gaze, Fathi et al. 2012
  terms: Only the mean of its 258 points is used.
  labels_sha256: bc815ffc2431c1dabe0728eebf3b75e59987ca60db9503802703cba61a35535d
