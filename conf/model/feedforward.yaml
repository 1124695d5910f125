# A plain feed-forward network of the small WRBN's size, as a baseline.
architecture: feedforward
units: phones
time_stride: 3
reach: 5  # frames to each side
dense: 704
layers: 6
dropout: 0.1
