# MLLR with a prior over the transform.
defaults:
  - mllr
name: maplr
prior_scale: 2.0  # on the prior's variances
