"""The naive Bayes family: one estimator a file."""
