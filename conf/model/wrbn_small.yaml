# WRN-10-2 with three BLSTMs: 4.2 M parameters, for two cores.
units: phones  # or characters
widths: [32, 64, 128]
blocks: 1
time_stride: 3
projection: 256
lstm_units: 256
lstm_layers: 3
dense: 512
dropout: 0.1
conv_dropout: 0.0
