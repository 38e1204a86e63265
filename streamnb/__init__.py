"""Bayesian classifiers and networks that learn one record at a time, for River and Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING

from streamnb.errors import BrokerError as BrokerError
from streamnb.errors import ImpossibleEvidenceError as ImpossibleEvidenceError
from streamnb.errors import InputError as InputError
from streamnb.errors import ModelFileError as ModelFileError
from streamnb.errors import SetupError as SetupError
from streamnb.errors import StreamnbError as StreamnbError
from streamnb.errors import TooLargeError as TooLargeError

if TYPE_CHECKING:
    from streamnb.catalog import load as load
    from streamnb.kafka.app import App as App
    from streamnb.kafka.export import export as export
    from streamnb.kafka.settings import Settings as Settings
    from streamnb.kafka.worker import serve as serve
    from streamnb.min_risk import MinRisk as MinRisk
    from streamnb.naive_bayes.bernoulli import BernoulliNB as BernoulliNB
    from streamnb.naive_bayes.categorical import CategoricalNB as CategoricalNB
    from streamnb.naive_bayes.complement import ComplementNB as ComplementNB
    from streamnb.naive_bayes.gaussian import GaussianNB as GaussianNB
    from streamnb.naive_bayes.mixed import MixedNB as MixedNB
    from streamnb.naive_bayes.multinomial import MultinomialNB as MultinomialNB
    from streamnb.network.classifier import BayesNetClassifier as BayesNetClassifier
    from streamnb.network.net import BayesNet as BayesNet
    from streamnb.network.structure import StructureLearner as StructureLearner
    from streamnb.semi_naive.aode import AODE as AODE
    from streamnb.semi_naive.kdb import KDB as KDB
    from streamnb.semi_naive.spode import SPODE as SPODE
    from streamnb.semi_naive.tan import TAN as TAN
    from streamnb.stream.layout import Layout as Layout
    from streamnb.text.cosine_classifier import CosineClassifier as CosineClassifier
    from streamnb.text.mail import parse_mail as parse_mail
    from streamnb.text.spam_filter import SpamFilter as SpamFilter
    from streamnb.text.text_classifier import TextClassifier as TextClassifier

# Numba takes a second to import, so each name is imported when it is first used.
_HOMES = {
    "load": "catalog",
    "App": "kafka.app",
    "export": "kafka.export",
    "Settings": "kafka.settings",
    "serve": "kafka.worker",
    "MinRisk": "min_risk",
    "BernoulliNB": "naive_bayes.bernoulli",
    "CategoricalNB": "naive_bayes.categorical",
    "ComplementNB": "naive_bayes.complement",
    "GaussianNB": "naive_bayes.gaussian",
    "MixedNB": "naive_bayes.mixed",
    "MultinomialNB": "naive_bayes.multinomial",
    "BayesNetClassifier": "network.classifier",
    "BayesNet": "network.net",
    "StructureLearner": "network.structure",
    "AODE": "semi_naive.aode",
    "KDB": "semi_naive.kdb",
    "SPODE": "semi_naive.spode",
    "TAN": "semi_naive.tan",
    "Layout": "stream.layout",
    "CosineClassifier": "text.cosine_classifier",
    "parse_mail": "text.mail",
    "SpamFilter": "text.spam_filter",
    "TextClassifier": "text.text_classifier",
}

__all__ = [*_HOMES, *(name for name in list(globals()) if name.endswith("Error"))]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    return getattr(import_module(f"streamnb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
