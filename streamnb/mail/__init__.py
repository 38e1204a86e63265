"""From a raw e-mail to fields of text."""
