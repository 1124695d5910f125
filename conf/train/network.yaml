# What the recipes of all networks share.
init: null      # go on from these weights: a shipped model's name, a file or a folder
rate: 0.002
weight_decay: 0.05
warmup: 200     # steps
cooldown: 0.5   # the last share of the steps, in which the rate falls to zero
dev_steps: 500  # between dev scores
save_seconds: 120.0
