defaults:  # a later group can change the default of an earlier one
  - _self_
  - masks: refined
  - dereverb: auto
  - postfilter: mask
  - bn: utterance
  - lm: ngram
  - experiment: null
  - track: any
  - backend: wrbn
  - frontend: gev

channels: null  # the microphones to use, counted from 1, such as [1,2,5]
set: null       # the part of a CHiME-4 corpus, such as et05 or dt05_real
device: auto    # auto, cpu or cuda
threads: null   # null is every core

check: true     # leave out microphones that have failed
turns:          # recordings are cut into blocks that each hold one talker in one place
  shortest: 1.5 # seconds
  longest: 20.0
  penalty: 0.35 # higher gives fewer cuts

speech_floor: 0.4   # a block whose speech mask never reaches this gives no words
format: text        # text, json, srt, vtt, ctm, trn or wav; a list writes several
normaliser: chime   # for scoring: chime, or lenient, which ignores punctuation
