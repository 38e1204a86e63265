"""The stream on Kafka. The journal is the truth; a worker's disk is a cache of the topics."""
