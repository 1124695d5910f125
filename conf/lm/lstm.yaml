# The n-gram search, then rescoring with an LSTM.
defaults:
  - ngram
lstm: null         # a file or folder from `beamscribe train lm`; null is the one that goes with lm.model, if any
lstm_share: null   # of the language model's weight, from 0 to 1; null is what its training found best
candidates: 20     # hypotheses that are rescored
