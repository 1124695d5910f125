defaults:  # a later group can change the default of an earlier one
  - _self_
  - masks: refined
  - dereverb: auto
  - postfilter: mask
  - diariser: builtin
  - separator: builtin
  - bn: null
  - lm: null
  - adapt: null
  - streams: null
  - backend: auto
  - track: any
  - experiment: null
  - frontend: gev

recogniser:       # what each back-end's file says of it; these values are for a class of your own
  name: custom
  uses: []        # which of lm, lm.words, bn, adapt and streams it is given
  most_workers: 1 # unless workers= asks for more
  pretrained: false
  partials_from: null  # the back-end that gives a stream's partial words, if this one cannot
lm:
  words: null     # a file of words to add, such as names

channels: null  # the microphones to use, counted from 1, such as [1,2,5]
playback: auto  # the channels that hold what a loudspeaker in the room played: auto, none, or such as [5,6]
remote: auto    # keep or drop that sound, as the speaker `remote`; auto keeps it, except in `stream --audio`
start: null     # seconds; null is the beginning of each recording
end: null
set: null       # the part of a corpus, such as et05 or dt05_real

device: auto    # auto, cpu or cuda
threads: null   # per worker; null shares out the cores
workers: null   # processes; null is one for a small job, and up to one per core for a large one
shard: null     # 3/8 does the third of eight parts

speakers: auto  # how many people talk: auto, a number, or [least,most]
voices:
  model: resnet # tells voices apart; or a file or folder from `beamscribe train voices`

check: true     # leave out microphones that have failed
turns:          # recordings are cut into blocks that each hold one talker in one place
  _target_: beamscribe.frontend.diarisation.change_points.ChangePoints
  shortest: 1.5 # seconds
  longest: 20.0
  penalty: 0.35 # higher gives fewer cuts
speech_model: unet  # the mask network that says whether there is speech, where no post-filter does
speech_floor: 0.2   # a block whose speech mask never reaches this gives no words

stream:               # all in seconds
  window: 1.28        # against which the mask networks judge the latest sound
  speech_memory: 1.0  # in which the speech covariance forgets all but 1/e
  noise_memory: 2.0
  statistics: 15.0    # the same for the normalisation statistics of partial results
  pause: 0.5          # without speech, which ends a segment

output:
  rate: 16000     # of the enhanced audio; `input` keeps the recording's rate and bandwidth
  loudness: null  # LUFS, such as -16, to which each turn is brought; null keeps the recording's level
format: text        # text, md, html, json, srt, vtt, seglst, stm, rttm, ctm, trn or wav; a list writes several
normaliser: auto    # for scoring: chime, whisper, or lenient, which ignores punctuation; auto is chime on CHiME-4 alone
tune: false         # fit the language model's weights on the dev set first
