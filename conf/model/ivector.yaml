# The mixture behind the i-vectors.
components: 256
