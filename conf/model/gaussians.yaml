# The Gaussian layer of adapt=bayes.
layer: 0  # 0 is the input of the BLSTMs, 1 the output of the first, and so on
size: 32
components: 8
