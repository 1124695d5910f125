# The n-gram search, then rescoring with an LSTM.
defaults:
  - ngram
lstm: null        # a file or folder from `beamscribe train lm`; null is the one that goes with lm.model, if any
lstm_share: null  # of the language score, from 0 to 1; null is what its training found best
lm_weight: 1.1
word_bonus: 0.0
search_weight: 1.0
search_bonus: -0.25
candidates: 30
beam: 12.0
