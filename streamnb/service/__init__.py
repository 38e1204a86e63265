"""The worker. The journal is the truth, and a worker's disk is a cache of the topics."""
