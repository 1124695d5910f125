# @package _global_
defaults:
  - network@train
  - override /model: wrbn_small
train:
  steps: 10000
  batch_seconds: 64.0
  snr: [0, 25]       # dB
  clean: 0.25        # the share of utterances with no room and next to no noise
  frame_weight: 0.3  # of the frame-level targets, beside CTC
  dictionary: null   # pronunciations in CMUdict's format, which add to the shipped ones
