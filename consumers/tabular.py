"""Classifies flat records of numbers and categories. Copy it, and change what you need.

python consumers/tabular.py [BROKERS [APP]]
streamnb replay river:Phishing --app table
"""

import logging
import os
import sys

import streamnb


def main(brokers: str = "localhost:9092", name: str = "table") -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # the client's log can quote records

    model = streamnb.AdaptiveBayes()  # an app keeps the kind of model that it began with
    settings = streamnb.Settings(
        layout=streamnb.Layout(ignored=("timestamp",)),  # every other field is a feature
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
