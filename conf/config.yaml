defaults:
  - _self_
  - masks: refined
  - dereverb: auto
  - postfilter: mask
  - frontend: gev
  - track: any
  - backend: wrbn
  - lm: ngram

channels: null  # the microphones to use, counted from 1, such as [1,2,5]
set: null       # the part of a CHiME-4 corpus, such as et05 or dt05_real
device: auto    # auto, cpu or cuda
threads: null   # null is every core

check: true     # leave out microphones that have failed
turns:          # recordings are cut into blocks that each hold one talker in one place
  shortest: 1.5 # seconds
  longest: 20.0
  penalty: 1.0  # higher gives fewer cuts
