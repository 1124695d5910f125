# @package _global_
defaults:
  - network@train
  - speech@train
  - override /model: wrbn_small
train:
  steps: 30800
  frame_weight: 0.3  # of the frame-level targets, beside CTC
  hidden_bands: 0.2  # the share of utterances with whole sub-bands hidden; 0 hides no band at all
  lm: books          # for the dev score
  dcode: null        # an add-on whose codes the network learns to use; the run then writes one for its own model
