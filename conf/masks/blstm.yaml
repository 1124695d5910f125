# The paper's network, on every microphone.
defaults:
  - network
model: blstm
microphones: null
