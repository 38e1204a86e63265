"""Every feature through each interface that reaches it: `python -m benchmarks.sweep`."""
