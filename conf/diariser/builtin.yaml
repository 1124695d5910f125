# Ours: seats from where the sound comes from, and people from their voices.
