"""What other filters write into a mail: a tag in its subject, or a report wrapped around it.

A sender can write these too. So only what is made of the filters' own words is left out.
"""

import re
from typing import NamedTuple

from streamnb.mail.budget import MAX_TEXT
from streamnb.mail.mime import Part

_VERDICT = (
    r"(?:anti-?)?spam|junk|bulk|phish(?:ing)?|virus|infected|ube|uce|unsolicited|suspicious"
    r"|спам|垃圾邮件"
)
_FILLER = (
    r"possibl[ey]|probabl[ey]|potential|likely|maybe|suspect(?:ed)?|detected|high|medium|low|not"
    r"|score|req|e?-?mail|message|warning|alert|marked|as|verdacht|norton|avast|\d{1,3}(?!\d)"
)
_MARKS = r"[\s*#!?:=+.,/%_()-]*"
_WORDS = (
    rf"(?:{_MARKS}+(?:{_FILLER})){{0,3}}{_MARKS}+(?:{_VERDICT})"
    rf"(?:{_MARKS}+(?:{_FILLER}|{_VERDICT})){{0,5}}"
)
_TAGS = [
    rf"[\[{{(<]{_WORDS}{_MARKS}[\]}})>]",
    rf"(?:\*|[#+=-]{{2}}){_WORDS}[\s?!)]*+(?:\*++|[#+=-]{{2,}}+)",
    rf"^{_WORDS}\??:",
]
_TAG = rf"(?i)(?<![\w*#+=-])(?:{'|'.join(_TAGS)}):?\s*"
_HAS_VERDICT = re.compile(_VERDICT)

# SpamAssassin's, MailScanner's and Amavis's reports are made of these.
_REPORT = """
a about above address administrator an analysis and another any are as attached attachment be been
believes block bulk by can certain checked clients commercial completely confirm contact contain
contains content delete description details detected detection do editor email filter flagged for
future has have header identified if in incoming information is isn it its label likely mail
mailscanner may message name no not of on open or original our particular plain please points
possible possibly preview probably pts questions receive report required rule running safer save
scanner score see sent server should similar so software spam spamassassin spammers subject system
t text that the thinks this threshold to unsafe unsolicited unwanted view virus warning was wish
with you your
"""
_REPORT_WORDS = frozenset(_REPORT.split())
_WORD = re.compile(r'"[\w.-]++"|[^\W_][\w-]*+(?:[.@][\w-]++)*+|://')
_RULE = re.compile(r"^ *+-?\d++(?:\.\d+)? +[A-Z][A-Z\d_]{2,}+(.*+(?:\n {8}.*+)*+)", re.MULTILINE)
_PREVIEW = re.compile(r"^Content preview:(.*+(?:\n .*+)*+)", re.MULTILINE)
_FROM_OUTSIDE = re.compile(r"\s*+from\s++(?!localhost\s+by\b)(?![^;]*\bwith LMTP)", re.IGNORECASE)
_SCORE_OR_HOST = re.compile(r'\d{1,3}|".*"|.*[.@].*|postmaster')
_MAX_REPORT = 20_000
_MOST_WRAPPERS = 3


class Report(NamedTuple):
    remarks: str  # its lines that no filter is known to write
    preview: str  # which should repeat the start of the original


class Unwrapped(NamedTuple):
    heads: list[Part]  # any wrappers, and then the original
    roots: list[Part]  # the original, and whatever else the wrappers held
    reports: list[Report]


def untagged(subject: str) -> str:
    """Without tags such as `*****SPAM*****`, `[Possible spam 7.1]` and `{Virus?}`."""
    if not _HAS_VERDICT.search(subject.lower()):
        return subject
    return re.sub(_TAG, "", subject).strip()


def unwrapped(mail: Part) -> Unwrapped:
    """A filter's wrapper has its report as the first part, and the original as the second."""
    found = Unwrapped([mail], [mail], [])
    while len(found.reports) < _MOST_WRAPPERS and (report := _report(mail)):
        _, attached, *others = mail.children
        if not (original := attached.enclosed()):
            break
        found.heads.append(mail := original)
        found.roots[:1] = original, *others
        found.reports.append(report)
    return found


def remarks(reports: list[Report], texts: list[str]) -> str:
    """What the reports say that is neither a filter's usual words nor among the mail's `texts`."""
    quoted = {"[...]", *" ".join(texts)[:MAX_TEXT].split()}
    unquoted = [word for each in reports for word in each.preview.split() if word not in quoted]
    return " ".join([*(each.remarks for each in reports), *unquoted])


def _report(mail: Part) -> Report | None:
    if mail.type != "multipart/mixed" or len(mail.children) < 2:
        return None
    first, attached, *_ = mail.children
    is_marked = attached.parameters.get("x-spam-type") == "original"
    # A wrapper is made on delivery. One that came from elsewhere may be the sender's work.
    is_local = not any(map(_FROM_OUTSIDE.match, mail.headers.get("received", ())))
    holds_mail = attached.type == "message/rfc822" or (is_marked and is_local)
    if not holds_mail or first.type != "text/plain" or len(first.body) > _MAX_REPORT:
        return None
    text = first.text
    lines = _RULE.sub("" if is_local else r"\1", _PREVIEW.sub("", text)).splitlines()
    left = " ".join(line for line in lines if not _is_boilerplate(line))
    is_report = is_marked or (_HAS_VERDICT.search(text.lower()) and 2 * len(left) < len(text))
    return Report(left, " ".join(_PREVIEW.findall(text))) if is_report else None


def _is_boilerplate(line: str) -> bool:
    """Made of a report's words, a few numbers, and the name of a host or two."""
    others = [word for word in _WORD.findall(line.lower()) if word not in _REPORT_WORDS]
    return len(others) <= 2 and all(map(_SCORE_OR_HOST.fullmatch, others))
