# WPE on the blocks where a quick trial shows that it pays.
defaults:
  - wpe
threshold: 0.85  # dB that the trial must remove
