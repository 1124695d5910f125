# Beam search through the lexicon, with every word as likely as any other.
defaults:
  - ngram
lm_weight: 0.0
word_bonus: -3.0
