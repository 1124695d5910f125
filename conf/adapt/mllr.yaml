# The Gaussian layer, with the transform of its means that fits the best hypotheses so far.
defaults:
  - gaussians
name: mllr
iterations: 1
