# @package _global_
defaults:
  - codes@train
  - override /model: dcode
train:
  survey: 600      # batches that the classifier learns from
  extractor_steps: 1500
  extractor_rate: 0.004
  clusters: null   # classes, from clustered i-vectors; null is the speakers themselves, each at three speeds
  ivector: wrbn    # the model for that
