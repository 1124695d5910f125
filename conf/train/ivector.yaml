# @package _global_
defaults:
  - codes@train
  - override /model: ivector
train:
  survey: 150  # batches that the mixture and the subspace are fitted on
