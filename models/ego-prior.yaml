format: 1
name: ego-prior
description: A prior, not a trained model. It combines a centre bias, the heads in view, where those
  people look, speaking status, and the lead of the eyes over head rotation.
architecture: ego_prior
inputs:
  point: [0.5, 0.5]
  spread: 0.15
  lead: 0.15
  head: 1.0
  speaker: 3.0
  look: 1.5
terms: It is a prior whose parameters were chosen, not fitted; nothing in it was trained.
commercial_use: true
trained_on: Nothing.
