# Normalisation layers take their statistics from each segment.
mode: utterance
