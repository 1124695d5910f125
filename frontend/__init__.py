"""Array audio to one channel. Opens no files and reads no config."""
