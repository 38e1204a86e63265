"""The job of `streamnb serve` as a program of your own. Copy it, and change what you need.

    python consumers/spam_filter.py [BROKERS [APP]]

It scores APP.messages, learns from their labels and from APP.labels, and writes APP.predictions.
"""

import logging
import os
import sys

import streamnb


def main(
    brokers: str = os.environ.get("STREAMNB_BROKERS", "localhost:9092"),
    name: str = os.environ.get("STREAMNB_APP", "spam"),
) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # the client's log can quote records

    model = streamnb.SpamFilter()  # or streamnb.load("model.snb"), to start from a trained one
    settings = streamnb.Settings(
        layout=streamnb.Layout(id_field="id", text_fields=("text",), label_field="label"),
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
