# @package _global_
defaults:
  - codes@train
  - override /model: dcode
train:
  survey: 150      # batches from which the principal directions and the voices' codes come
  extractor_steps: 800
  extractor_rate: 0.004
  clusters: null   # classes, from clustered i-vectors; null is the speakers themselves, each at three speeds
  ivector: wrbn    # the model for that
