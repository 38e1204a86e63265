"""Classifiers of topics."""
