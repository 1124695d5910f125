"""Files to arrays and back, and simulated mixtures. Knows no model."""
