# The transform is integrated out for each hypothesis, by variational Bayes.
defaults:
  - maplr
name: bayes
