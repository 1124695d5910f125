# @package _global_
defaults:
  - network@train
  - text@train
  - override /model: lstm
train:
  set: tr05          # the part of a corpus that has several
  order: 3
  size: 1800000      # n-grams kept, beside the single words
  words: 65000
  units: phones      # phones or characters: those of the acoustic model that will use it
  lstm_words: 14000  # the LSTM knows rarer words by their endings
  epochs: 2.0        # of the LSTM
  batch_words: 4096
  rate: 0.004
  warmup: 50
  cooldown: 0.7
