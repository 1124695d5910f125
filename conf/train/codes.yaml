# What the recipes of the speaker codes share.
defaults:
  - network
  - speech
model: wrbn           # the acoustic model that it is for
steps: 500
speeds: [0.75, 1.35]  # wider than it was trained on: its own voices leave a code nothing to teach
rate: 0.001
warmup: 10
cooldown: 0.8
dev_steps: 500
