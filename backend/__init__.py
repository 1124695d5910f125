"""One channel to words. Opens no files and reads no config."""
