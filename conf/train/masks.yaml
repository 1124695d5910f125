# @package _global_
defaults:
  - network@train
  - mixtures@train
  - override /model: unet
train:
  set: tr05_org   # the part of a corpus that has several
  steps: 8000
  batch: 4        # four-second mixtures
  snr: [-6, 14]   # dB
  clean: 0.07     # the share of mixtures with next to no noise
