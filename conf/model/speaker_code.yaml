# The free speaker codes have no sizes to choose.
