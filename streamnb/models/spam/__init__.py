"""The spam filter and its parts."""
