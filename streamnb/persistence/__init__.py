"""The model file, and how it is written safely."""
