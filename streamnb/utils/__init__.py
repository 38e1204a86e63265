"""Plumbing that knows no model: checks, compiling, locks, frames and encodings."""
