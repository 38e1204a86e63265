"""Bayesian networks: the graph, its tables, inference, learning and file formats."""
