"""Sorts texts into topics, and follows them as they drift. Copy it, and change what you need.

python consumers/topics.py [BROKERS [APP]]
streamnb replay headlines.csv --app topics --model text
"""

import logging
import os
import sys

import streamnb


def main(brokers: str = "localhost:9092", name: str = "topics") -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # the client's log can quote records

    model = streamnb.TextClassifier(half_life=100_000)
    settings = streamnb.Settings(
        layout=streamnb.Layout(text_fields=("title", "text")),
        state_dir=os.environ.get("STREAMNB_STATE_DIR"),
    )
    try:
        streamnb.serve(model, streamnb.App(name, brokers), settings)
    except streamnb.StreamnbError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    if len(sys.argv) > 3 or any(argument.startswith("-") for argument in sys.argv[1:]):
        sys.exit(__doc__)
    main(*sys.argv[1:])
