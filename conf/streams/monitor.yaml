# For each utterance, a monitor chooses which of nine sub-bands the network hears.
_target_: beamscribe.backend.wrbn.adaptation.monitor.Monitor
kind: monitor
model: wrbn          # or a file or folder from `beamscribe train monitor`
measures: [entropy]  # it goes by their mean; the paper's are [m_measure,autoencoder]
margin: 0.036        # in standard deviations, that hiding must gain in all
