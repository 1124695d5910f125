# @package _global_
defaults:
  - codes@train
  - override /model: monitor
train:
  survey: 100  # batches whose outputs are learned
  steps: 2000
  rate: 0.002
  dev_steps: 1000
