"""A process's figures, metrics and probes."""
