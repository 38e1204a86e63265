"""The classifier for tables that drift."""
