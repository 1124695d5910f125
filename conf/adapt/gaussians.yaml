# A Gaussian HMM on a hidden layer scores each frame beside the network. This baseline does not adapt it.
name: gaussians
_target_: beamscribe.backend.wrbn.adaptation.bayes.GaussianRescoring
method: ${.name}
kind: gaussians
model: wrbn           # or a file or folder from `beamscribe train gaussians`
search_weight: 0.3    # of its scores in the search
network_weight: 0.7   # of the network's
weight: 0.3           # of what fitting the utterance itself adds to a candidate's score
candidates: 20
least_seconds: 1.0    # a shorter utterance is left to the network
scale: 0.3            # on each frame's evidence
