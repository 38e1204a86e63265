"""The classifiers, one to a file, and what they share."""
