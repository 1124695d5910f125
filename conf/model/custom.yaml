# A module of your own, which `model._target_=` names. Give its arguments as `+model.name=value`.
_target_: null
