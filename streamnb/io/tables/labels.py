"""What a file's labels mean."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from streamnb.errors import InputError
from streamnb.io.tables.cells import key, value_key
from streamnb.models.classifier import AnyModel
from streamnb.utils.checks import Value
from streamnb.wording import brief

# Only words that can mean nothing else. Phishing or advertising may be a class beside spam.
_SPAM_WORDS = """spam junk junkmail unsolicited pourriel indésirable unerwünscht spazzatura
    correobasura спам 垃圾 垃圾短信 垃圾邮件 垃圾郵件 スパム 迷惑メール 스팸"""
_HAM_WORDS = """ham notspam nonspam nospam notjunk normal ok okay legit legitimate good clean safe
    benign genuine valid innocent keinspam noesspam nãospam légitime legítimo legittimo normale
    неспам норма 正常 正常短信 正常邮件 正常郵件 非垃圾 非垃圾短信 非垃圾邮件 通常 정상"""
SPAM_NAMES = _SPAM_WORDS.split()
_WORDS = dict.fromkeys(SPAM_NAMES, True) | dict.fromkeys(_HAM_WORDS.split(), False)
CODES = {"y": True, "t": True, "是": True, "n": False, "f": False, "否": False}


@dataclass(frozen=True)
class LabelNames:
    """The labels that the user says are spam, are ham, or are no labels."""

    spam: tuple[str, ...] = ()
    ham: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    def reader(self, model: AnyModel) -> Callable[[object], Any]:
        """`model.read_label`, for the names that files give to the spam filter's classes."""
        if model.kind != "spam":
            return model.read_label
        named = {value_key(name): False for name in self.ham}
        for name in self.spam:
            if named.setdefault(value_key(name), True) is False:
                raise InputError(f"{brief(name)} cannot be both --spam-label and --ham-label")

        def read(label: object) -> Any:
            name = value_key(label) if isinstance(label, Value) else ""
            if (found := named.get(name, _WORDS.get(key(name)))) is not None:
                return found
            if named:  # then 0 and 1 may well be the other way round
                raise InputError(f"a label must be spam, ham or one you named, got {brief(label)}")
            return CODES[name] if name in CODES else model.read_label(label)

        return read
