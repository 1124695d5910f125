# Ours: the turns guide a mixture model, whose masks steer the front-end's beamformer.
