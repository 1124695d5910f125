"""One module per command, each with a `run(config, arguments)` that returns the exit status."""
