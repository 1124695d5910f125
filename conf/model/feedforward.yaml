# A plain feed-forward network of the small WRBN's size, as a baseline.
architecture: feedforward
units: phones
time_stride: 3
reach: 15  # frames to each side
dense: 448
layers: 6
dropout: 0.1
