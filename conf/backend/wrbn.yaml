# The wide residual BLSTM network.
name: wrbn
model: wrbn  # or a file or folder from `beamscribe train acoustic`
