# @package _global_
defaults:
  - network@train
  - text@train
train:
  init: unet
  model: wrbn  # the acoustic model, which stays as it is
  lm: books    # for the dev score
  set: tr05
  steps: 400
  batch: 2  # utterances
  rate: 0.0002
  weight_decay: 0.0
  warmup: 20
  cooldown: 0.8
  dev_steps: 100
