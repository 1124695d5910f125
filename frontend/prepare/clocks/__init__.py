"""Putting recorders that started apart, and whose clocks drift, on one timeline."""
