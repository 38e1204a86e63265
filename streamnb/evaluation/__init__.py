"""How well a run went: its figures, and its HTML report."""
