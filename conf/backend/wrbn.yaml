# The wide residual BLSTM network.
model: wrbn  # or a file or folder from `beamscribe train acoustic`
