# @package _global_
defaults:
  - codes@train
  - override /model: speaker_code
