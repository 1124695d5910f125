# The whole transform, with a prior over it.
defaults:
  - mllr
name: maplr
prior_scale: 2.0  # on the prior's variances
