"""Making corpora for `simulate`: from the settings to the files."""
