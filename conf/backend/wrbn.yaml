# @package _global_
# The wide residual BLSTM network, whose weights are shipped.
defaults:
  - override /bn: utterance
  - override /lm: lstm
backend:
  _target_: beamscribe.pipelines.models.wrbn.load_wrbn
  model: wrbn  # or a file or folder from `beamscribe train acoustic`
lm:
  blank_penalty: 1.25
recogniser:
  name: wrbn
  uses: [lm, bn, adapt, streams]
  most_workers: 8  # each needs about 700 MB
