# An 80 x 80 matrix on the features, learned per speaker from a first pass.
name: transform
_target_: beamscribe.backend.adaptation.gradient.InputTransform
least_seconds: 30.0    # a speaker with less speech is not adapted
least_confidence: 0.3  # an utterance under this is not learned from
epochs: 2
rate: 0.003
penalty: 0.003         # on the squared distance from the identity
