# A class of your own, which `masks._target_=` names. Give its arguments as `+masks.name=value`.
_target_: null
weights: null  # a file or folder from `beamscribe train masks model._target_=...`
