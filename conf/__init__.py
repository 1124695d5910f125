"""Hydra config groups, importable as pkg://beamscribe.conf."""
