# A class of your own, which `separator._target_=` names. Give its arguments as `+separator.name=value`.
_target_: null
