"""An expert's network as the prior, updated by each record, with a decision by least risk.

    python consumers/heart_disease.py [BROKERS [APP]]
    streamnb replay consumers/heart_disease.jsonl --app heart \\
        --model consumers/heart_disease.bif --target disease

The network is the teaching example in Tan, Steinbach and Kumar's Introduction to Data Mining, and
the records are drawn from it, with gaps. Neither is medical data.
"""

import logging
import os
import sys
from pathlib import Path

import streamnb


def main(brokers: str = "localhost:9092", name: str = "heart") -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # the client's log can quote records

    net = streamnb.BayesNet.read(Path(__file__).with_suffix(".bif"))
    loss = {"refer": {"no": 1}, "discharge": {"yes": 4}}
    model = streamnb.MinRisk(streamnb.BayesNetClassifier(net, "disease"), loss)
    settings = streamnb.Settings(state_dir=os.environ.get("STREAMNB_STATE_DIR"))
    try:
        streamnb.serve(model, streamnb.App(name, brokers), settings)
    except streamnb.StreamnbError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    if len(sys.argv) > 3 or any(argument.startswith("-") for argument in sys.argv[1:]):
        sys.exit(__doc__)
    main(*sys.argv[1:])
