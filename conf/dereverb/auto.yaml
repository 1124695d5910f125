# WPE on the blocks where a quick trial shows that it pays.
defaults:
  - wpe
threshold: 1.0  # dB that the trial must remove
