# For each utterance, a monitor chooses which of nine sub-bands the network hears.
_target_: beamscribe.backend.adaptation.streams.Monitor
kind: monitor
model: wrbn    # or a file or folder from `beamscribe train monitor`
monitor: both  # both, m_measure, autoencoder or entropy
margin: 0.1    # in standard deviations, that leaving out one more must gain
