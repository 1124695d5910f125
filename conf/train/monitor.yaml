# @package _global_
defaults:
  - codes@train
  - override /model: monitor
train:
  survey: 60  # batches whose outputs are learned
  steps: 3000
  rate: 0.002
  dev_steps: 1000
