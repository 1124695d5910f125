# The Gaussian layer of adapt=bayes.
layer: 0                # 0 is the input of the BLSTMs, 1 the output of the first, and so on
size: 256               # directions of it; a strange voice needs more than the training voices do
components: 1           # of each unit's mixture
blank_components: 16
spectral_components: 8  # of each HMM state's, for adapt=cmllr
