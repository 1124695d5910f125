# A gentle mask on the beamformed signal, or on a lone microphone.
_target_: beamscribe.frontend.enhancement.postfilter.MaskFilter
model: unet    # or a file or folder from `beamscribe train masks`
floor: 0.03    # the least gain
background: 0.03  # the gain of the microphone where the beam is turned down, which keeps the background steady
strength: 1.0  # the power to which the mask is raised
