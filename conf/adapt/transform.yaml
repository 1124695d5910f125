# An 80 x 80 matrix on the features, per speaker: a warp of the frequencies, refined on the words of a first pass.
name: transform
_target_: beamscribe.backend.wrbn.adaptation.gradient.InputTransform
least_seconds: 30.0    # a speaker with less speech is not adapted
least_confidence: 0.3  # an utterance under this is not learned from
epochs: 2
rate: 0.0004           # higher rates fit the utterances heard, and harm the next ones
penalty: 0.01          # on the squared distance from the identity
