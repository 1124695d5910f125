# A class of your own, which `diariser._target_=` names. Give its arguments as `+diariser.name=value`.
_target_: null
