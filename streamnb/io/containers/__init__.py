"""What a file may be wrapped in: compression, and archives."""
