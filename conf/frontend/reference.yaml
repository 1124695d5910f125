# @package _global_
# One microphone, unprocessed.
defaults:
  - override /masks: null
  - override /dereverb: none
  - override /postfilter: none
frontend:
  beamformer: null
