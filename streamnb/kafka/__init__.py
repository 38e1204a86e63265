"""Two Kafka clients behind one interface, and topics. Nothing here knows a model."""
