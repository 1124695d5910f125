# WRN-22-5 with two BLSTMs, as published: for a GPU.
units: phones
widths: [80, 160, 320]
blocks: 3
time_stride: 1
projection: null
lstm_units: 512
lstm_layers: 2
dense: 1024
dropout: 0.15
conv_dropout: 0.15
