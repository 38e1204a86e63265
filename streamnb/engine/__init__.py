"""Records in, outputs out: decoding, scoring and the label join. Nothing here knows a broker."""
