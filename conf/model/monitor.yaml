# The autoencoder of streams=monitor.
hidden: 256
bottleneck: 24
