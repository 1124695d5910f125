# @package _global_
defaults:
  - network@train
  - override /model: wrbn_small
train:
  steps: 7500
  batch_seconds: 64.0
  snr: [0, 25]       # dB
  clean: 0.25        # the share of utterances with no room and next to no noise
  enhanced: 0.45     # the share made to sound like the front-end's output
  frame_weight: 0.3  # of the frame-level targets, beside CTC
  dictionary: null   # pronunciations in CMUdict's format, which add to the shipped ones
