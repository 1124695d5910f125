# The language model: two LSTM layers between narrow, tied embeddings.
embedding: 192
units: 384
dropout: 0.1
