# What the recipes of the speaker codes share.
defaults:
  - network
  - speech
model: wrbn  # the acoustic model that it is for
steps: 500
rate: 0.004
warmup: 10
cooldown: 0.8
dev_steps: 250
