# @package _global_
# The adapted Gaussian layer, on a long list of hypotheses.
defaults:
  - override /adapt: maplr
  - override /backend: wrbn
adapt:
  candidates: 50
