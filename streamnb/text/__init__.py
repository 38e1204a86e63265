"""Models of text, and the tokens that they share."""
