"""A text as a bag of the spam filter's tokens, less the last: its length says nothing of topics."""

import numpy as np

from streamnb.features import tokens
from streamnb.features.characters import plain
from streamnb.stats.bag_counts import bag_of


def bag_of_text(text: object) -> bytes:
    hashes = tokens.hashes(plain(text))[:-1]
    return bag_of(hashes, np.ones(len(hashes)))


def names_in_text(text: object) -> list[str]:
    return tokens.names(plain(text))[:-1]
