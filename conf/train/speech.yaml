# What the recipes that draw batches of transcribed speech share.
defaults:
  - mixtures
  - text
set: tr05          # the part of a corpus that has several
batch_seconds: 64.0
speeds: [0.87, 1.15]  # at which speech is played
snr: [0, 25]       # dB
clean: 0.25        # the share of utterances with no room and next to no noise
enhanced: 0.45     # the share made to sound like the front-end's output
colour: 2.0        # dB of random ripple on each voice's spectrum
