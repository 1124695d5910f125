# The default mask network.
architecture: unet
widths: [16, 64, 96, 64]
units: 256
