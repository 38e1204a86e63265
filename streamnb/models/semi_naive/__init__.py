"""Classifiers in which features depend on each other as well as on the class."""
