"""Bayesian classifiers and networks that learn one record at a time, for River and Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING

from streamnb.errors import BrokerError as BrokerError
from streamnb.errors import ImpossibleEvidenceError as ImpossibleEvidenceError
from streamnb.errors import InputError as InputError
from streamnb.errors import ModelFileError as ModelFileError
from streamnb.errors import RegistryError as RegistryError
from streamnb.errors import SetupError as SetupError
from streamnb.errors import StreamnbError as StreamnbError
from streamnb.errors import TooLargeError as TooLargeError

if TYPE_CHECKING:
    from streamnb.catalog import load as load
    from streamnb.engine.layout import Layout as Layout
    from streamnb.kafka.app import App as App
    from streamnb.mail.parser import parse_mail as parse_mail
    from streamnb.models.adaptive.adaptive_bayes import AdaptiveBayes as AdaptiveBayes
    from streamnb.models.min_risk import MinRisk as MinRisk
    from streamnb.models.naive_bayes.bernoulli import BernoulliNB as BernoulliNB
    from streamnb.models.naive_bayes.categorical import CategoricalNB as CategoricalNB
    from streamnb.models.naive_bayes.complement import ComplementNB as ComplementNB
    from streamnb.models.naive_bayes.gaussian import GaussianNB as GaussianNB
    from streamnb.models.naive_bayes.mixed import MixedNB as MixedNB
    from streamnb.models.naive_bayes.multinomial import MultinomialNB as MultinomialNB
    from streamnb.models.net_classifier import BayesNetClassifier as BayesNetClassifier
    from streamnb.models.semi_naive.aode import AODE as AODE
    from streamnb.models.semi_naive.kdb import KDB as KDB
    from streamnb.models.semi_naive.spode import SPODE as SPODE
    from streamnb.models.semi_naive.tan import TAN as TAN
    from streamnb.models.spam.spam_filter import SpamFilter as SpamFilter
    from streamnb.models.text.cosine_classifier import CosineClassifier as CosineClassifier
    from streamnb.models.text.text_classifier import TextClassifier as TextClassifier
    from streamnb.network.net import BayesNet as BayesNet
    from streamnb.network.noisy import noisy_or as noisy_or
    from streamnb.network.structure import StructureLearner as StructureLearner
    from streamnb.service.settings import Settings as Settings
    from streamnb.service.tools.export import export as export
    from streamnb.service.tools.follow import follow as follow
    from streamnb.service.worker.serve import serve as serve

# Numba takes a second to import, so each name is imported when it is first used.
_HOMES = {
    "load": "catalog",
    "App": "kafka.app",
    "export": "service.tools.export",
    "follow": "service.tools.follow",
    "Settings": "service.settings",
    "serve": "service.worker.serve",
    "AdaptiveBayes": "models.adaptive.adaptive_bayes",
    "MinRisk": "models.min_risk",
    "BernoulliNB": "models.naive_bayes.bernoulli",
    "CategoricalNB": "models.naive_bayes.categorical",
    "ComplementNB": "models.naive_bayes.complement",
    "GaussianNB": "models.naive_bayes.gaussian",
    "MixedNB": "models.naive_bayes.mixed",
    "MultinomialNB": "models.naive_bayes.multinomial",
    "BayesNetClassifier": "models.net_classifier",
    "BayesNet": "network.net",
    "noisy_or": "network.noisy",
    "StructureLearner": "network.structure",
    "AODE": "models.semi_naive.aode",
    "KDB": "models.semi_naive.kdb",
    "SPODE": "models.semi_naive.spode",
    "TAN": "models.semi_naive.tan",
    "Layout": "engine.layout",
    "CosineClassifier": "models.text.cosine_classifier",
    "parse_mail": "mail.parser",
    "SpamFilter": "models.spam.spam_filter",
    "TextClassifier": "models.text.text_classifier",
}

__all__ = [*_HOMES, *(name for name in list(globals()) if name.endswith("Error"))]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    return getattr(import_module(f"streamnb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
