# The paper's mask network.
architecture: blstm
units: 256
dropout: 0.2
