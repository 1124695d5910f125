"""The recipes of the small models that adaptation adds. The acoustic model stays as it is."""
