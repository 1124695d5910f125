# A class of your own, which `backend._target_=` names. Give its arguments as `+backend.name=value`.
_target_: null
weights: null  # a file or folder from `beamscribe train acoustic model._target_=...`
