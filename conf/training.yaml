# The root of `beamscribe train MODEL`, which chooses the `train` group.
defaults:
  - _self_
  - model: null
  - train: masks

device: auto    # auto, cpu or cuda
threads: null   # null is every core
seed: 0
