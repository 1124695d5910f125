# The Gaussian layer, with the transform of its means that fits the best hypotheses so far: an offset and eight columns.
defaults:
  - gaussians
name: mllr
iterations: 1
