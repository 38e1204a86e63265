"""Options that several commands share, and the objects that they describe."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import click

from streamnb.engine.layout import MAX_REASONS, Layout, Values
from streamnb.errors import InputError
from streamnb.kafka.app import CLIENTS, ROLES, App

Given = dict[str, Any]  # a command's parsed options, by name
Decorator = Callable[[Any], Any]


def option(*names: str, **settings: Any) -> Decorator:
    """An option that also reads the `STREAMNB_*` variable named after its long flag."""
    flag = next(name for name in names if name.startswith("--"))
    variable = "STREAMNB_" + flag[2:].upper().replace("-", "_")
    return click.option(*names, envvar=variable, **settings)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _known_encoding(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise click.BadParameter(f"there is no encoding {name!r}") from None
    return name


set_option = option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="A parameter.")
target_option = option(
    "--target", metavar="NAME", help="The variable of a network that is the label."
)

model_options = together(
    option("--model", metavar="NAME",
           help="spam, text, cosine, adaptive, nb, categoricalnb, gaussiannb, multinomialnb, "
                "bernoullinb, complementnb, spode, aode, tan, kdb, or a network file.  "
                "[default: spam; for a file with no text, adaptive]"),
    set_option,
    target_option,
    option("--load", metavar="FILE", help="Start from this saved model."),
)  # fmt: skip

cost_option = option(
    "--cost", "costs", metavar="ACTION[:CLASS]=N", multiple=True,
    help="What an action costs, as in block:ham=9. Predictions then carry a decision.",
)  # fmt: skip

reasons_option = option(
    "--reasons", metavar="N", type=click.IntRange(0, MAX_REASONS), default=0,
    help="Give each prediction its N strongest pieces of evidence, which quote the message.",
)  # fmt: skip

_id_options = together(
    option("--id-field", metavar="NAME", help="Where the id is."),
    option("--ignore-field", "ignored", metavar="NAME", multiple=True, help="It is no feature."),
)

field_options = together(
    option("--text-field", "text_fields", metavar="NAME", multiple=True,
           help="Where the text is. Repeat it to join several fields."),
    option("--label-field", metavar="NAME", help="Where the label is."),
    option("--reporter-field", metavar="NAME",
           help="Where a label says who gave it.  [default: reporter]"),
    option("--tenant-field", metavar="NAME",
           help="It names the customer or mailbox, whose labels count most for itself."),
    _id_options,
)  # fmt: skip

category_option = option(
    "--category-field", "categories", metavar="NAME", multiple=True,
    help="It is a fact for the spam filter, such as the sender. In a table, its values are "
         "categories, though they look like numbers.",
)  # fmt: skip

values_option = option(
    "--values", type=click.Choice(get_args(Values)), default="json", show_default=True,
    help="What a message's value is.",
)  # fmt: skip

silence_option = option(
    "--no-silence", is_flag=True,
    help="Never learn unreported messages as ham, even when all labels are spam.",
)  # fmt: skip

_cell_options = together(
    category_option,
    option("--encoding", metavar="NAME", callback=_known_encoding,
           help="Needed only if it is not UTF-8, UTF-16, Windows-1252 or GB18030."),
)  # fmt: skip

table_options = together(_id_options, _cell_options)

file_options = together(
    option("--ham", metavar="PATH", multiple=True, help="Good mail: an mbox, Maildir or folder."),
    option("--spam", metavar="PATH", multiple=True, help="Spam, interleaved with --ham by date."),
    field_options,
    option("--spam-label", "spam_labels", metavar="NAME", multiple=True, help="It means spam."),
    option("--ham-label", "ham_labels", metavar="NAME", multiple=True, help="It means ham."),
    option("--ignore-label", "ignored_labels", metavar="NAME", multiple=True,
           help="Rows with this label are only scored."),
    _cell_options,
    option("--label-delay", metavar="N", type=click.IntRange(min=0),
           help="Hold each label back until N more messages have passed."),
)  # fmt: skip

partitions_option = option(
    "--partitions", metavar="N", type=click.IntRange(min=1),
    help="For topics that have to be made.  [default: 1]",
)  # fmt: skip


def app_options(*roles: str, required: bool = True) -> Decorator:
    return together(
        option("-b", "--brokers", metavar="HOST:PORT", help="[default: localhost:9092]"),
        option("--app", metavar="NAME", required=required, help="Names the topics and the group."),
        option("-X", "--client-option", "client_options", metavar="KEY=VALUE", multiple=True,
               help="A client setting, as for kcat."),
        option("-F", "--client-config", metavar="FILE",
               help="A file of client settings, as for kcat. Keep secrets there."),
        option("--client", type=click.Choice(CLIENTS), default=CLIENTS[0], show_default=True,
               help="confluent needs the fast extra."),
        *(option(f"--{r}-topic", metavar="NAME", help=f"[default: APP.{r}]") for r in roles),
    )  # fmt: skip


def app_from(given: Given) -> App:
    settings: dict[str, str] = {}
    if path := given["client_config"]:
        try:
            lines = [line.strip() for line in Path(path).read_text("utf-8-sig").splitlines()]
        except UnicodeError:
            raise InputError(f"{path}: not UTF-8 text") from None
        settings |= pairs((line for line in lines if line and line[0] != "#"), path)
    settings |= pairs(given["client_options"], "-X")
    listed = [settings.pop(key, None) for key in ("bootstrap.servers", "metadata.broker.list")]
    brokers = given["brokers"] or listed[0] or listed[1] or App.brokers
    topics = {role: name for role in ROLES if (name := given.get(f"{role}_topic"))}
    return App(given["app"], brokers, topics, given.get("partitions"), settings, given["client"])


def layout_from(given: Given) -> Layout:
    return Layout(
        id_field=given["id_field"] or Layout.id_field,
        text_fields=given["text_fields"] or Layout.text_fields,
        label_field=given["label_field"],
        ignored=given["ignored"],
        values=given["values"],
        id_from_key=bool(given.get("id_from_key")),
        inline_labels=not given.get("no_inline_labels"),
        reporter_field=given["reporter_field"] or Layout.reporter_field,
    )


def pairs(lines: Iterable[str], source: str) -> dict[str, str]:
    """A bad line is not quoted in the error, since it may be a secret."""
    found = {}
    for number, line in enumerate(lines, 1):
        key, equals, value = line.partition("=")
        if not equals:
            raise InputError(f"{source}: setting number {number} is not of the form KEY=VALUE")
        found[key.strip()] = value.strip()
    return found


def check_outputs(outputs: dict[str, str | None], inputs: Iterable[str | None]) -> None:
    """No output, named by its flag, may replace an input or another output."""
    used = {Path(path).resolve() for path in inputs if path}
    for flag, path in outputs.items():
        if path == "-" and flag != "--out":
            raise InputError(f"{flag} needs a file, and cannot write to standard output")
        if path and path != "-":
            target = Path(path).resolve()
            if not target.parent.is_dir():
                raise InputError(f"{path}: No such file or directory")
            is_archive = any(target in each.parents for each in used)  # as of data.zip/train.csv
            is_inside = target.exists() and not used.isdisjoint(target.parents)
            if target in used or is_inside or (is_archive and target.is_file()):
                raise InputError(f"{flag} would overwrite {path}, which this command also uses")
            used.add(target)
