"""The join store: a partition's recent messages and label states, in append-only logs."""
