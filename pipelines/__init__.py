"""Commands, configuration and training: the only layer that knows Hydra."""
