# @package _global_
defaults:
  - speech@train
  - override /model: gaussians
train:
  model: wrbn  # the acoustic model that it is for
  speeds: [0.75, 1.35]  # the prior learns how far voices differ
  blocks: 120  # of train.batch_seconds each, by one speaker in one place
