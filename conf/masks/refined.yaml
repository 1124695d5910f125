# A network's masks, refined by where each bin's sound comes from (cACGMM).
defaults:
  - network
microphones: 1
iterations: 2
weight: 1.0  # of the spatial evidence against the network's
