# Weighted prediction error, on every block.
_target_: beamscribe.frontend.spatial.wpe.Wpe
taps: 7        # frames of the past that predict the reverberation; short blocks get fewer
delay: 2       # frames left alone, so that the direct sound survives
iterations: 2
floor: 0.01    # on a frame's power, against the mean
bandwidth: 4500  # Hz; reverberation above this is short, and removing it gains nothing
