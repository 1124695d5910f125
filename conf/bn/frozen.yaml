# Normalisation layers keep their statistics from training.
mode: frozen
