"""Stores of counts, and the clock that makes them fade."""
