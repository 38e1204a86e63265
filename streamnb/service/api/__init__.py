"""Verdicts on request, over HTTP."""
