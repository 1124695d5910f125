# @package _global_
defaults:
  - speech@train
  - override /model: gaussians
train:
  model: wrbn  # the acoustic model that it is for
  blocks: 160  # of train.batch_seconds each, by one speaker in one place
