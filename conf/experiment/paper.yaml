# @package _global_
# The published front-end: the BLSTM's masks on every microphone, then GEV with BAN, and nothing else.
defaults:
  - override /masks: blstm
  - override /dereverb: none
  - override /postfilter: none
