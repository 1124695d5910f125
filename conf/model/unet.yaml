# The default mask network.
architecture: unet
widths: [16, 64, 96, 64]
units: 256
sweep_units: 48  # of the BLSTMs across the bands and along each; 0 is none
