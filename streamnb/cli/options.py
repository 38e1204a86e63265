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


set_option = option(
    "--set", "settings", metavar="KEY=VALUE", multiple=True,
    help="Set a parameter of the model, as in half_life=5000. Repeat it for several.",
)  # fmt: skip

target_option = option(
    "--target", metavar="NAME", help="Use this variable of a network as the label."
)

model_options = together(
    option("--model", metavar="NAME",
           help="Use this model: spam, text, cosine, adaptive, nb, categoricalnb, gaussiannb, "
                "multinomialnb, bernoullinb, complementnb, spode, aode, tan, kdb, or a network "
                "file.  [default: spam; for a file with no text, adaptive]"),
    set_option,
    target_option,
    option("--load", metavar="FILE", help="Start from this saved model."),
)  # fmt: skip

cost_option = option(
    "--cost", "costs", metavar="ACTION[:CLASS]=N", multiple=True,
    help="Say what an action costs when a record is of that class, as in block:ham=9, or of any "
         "class, as in review=1. Each prediction then names the action of least expected cost.",
)  # fmt: skip

reasons_option = option(
    "--reasons", metavar="N", type=click.IntRange(0, MAX_REASONS), default=0,
    help="Give each prediction its N strongest pieces of evidence, which quote the message.",
)  # fmt: skip

_id_options = together(
    option("--id-field", metavar="NAME", help="Take each record's id from this field."),
    option("--ignore-field", "ignored", metavar="NAME", multiple=True,
           help="Do not use this field as a feature. Repeat it for several."),
)  # fmt: skip

field_options = together(
    option("--text-field", "text_fields", metavar="NAME", multiple=True,
           help="Take the text from this field. Repeat it to join several fields."),
    option("--label-field", metavar="NAME", help="Take the label from this field."),
    option("--reporter-field", metavar="NAME",
           help="This field says who gave a label.  [default: reporter]"),
    option("--tenant-field", metavar="NAME",
           help="This field names a message's customer or mailbox. A tenant's labels count most "
                "for its own messages."),
    _id_options,
)  # fmt: skip

category_option = option(
    "--category-field", "categories", metavar="NAME", multiple=True,
    help="The spam filter weighs this field, such as the sender, beside the text. In a table, the "
         "field's values are read as categories, even if they look like numbers.",
)  # fmt: skip

values_option = option(
    "--values", type=click.Choice(get_args(Values)), default="json", show_default=True,
    help="Read the value of each Kafka message in this format.",
)  # fmt: skip

silence_option = option(
    "--no-silence", is_flag=True,
    help="Never learn unreported messages as ham, even when all labels are spam.",
)  # fmt: skip

_cell_options = together(
    category_option,
    option("--encoding", metavar="NAME", callback=_known_encoding,
           help="Read the files in this encoding. UTF-8, UTF-16, Windows-1252 and GB18030 are "
                "recognised without it."),
)  # fmt: skip

table_options = together(_id_options, _cell_options)

file_options = together(
    option("--ham", metavar="PATH", multiple=True,
           help="Label all that is here as ham. It may be an mbox, a Maildir, a folder, an "
                "archive, or a file with one message to a line."),
    option("--spam", metavar="PATH", multiple=True,
           help="Label all that is here as spam. It is interleaved with --ham by date."),
    field_options,
    option("--spam-label", "spam_labels", metavar="NAME", multiple=True,
           help="Take this label to mean spam."),
    option("--ham-label", "ham_labels", metavar="NAME", multiple=True,
           help="Take this label to mean ham."),
    option("--ignore-label", "ignored_labels", metavar="NAME", multiple=True,
           help="Score the rows that have this label, but do not learn them."),
    _cell_options,
    option("--label-delay", metavar="N", type=click.IntRange(min=0),
           help="Hold each label back until N more messages have passed."),
)  # fmt: skip

partitions_option = option(
    "--partitions", metavar="N", type=click.IntRange(min=1),
    help="Make any missing topic with N partitions.  [default: as the messages topic, or 1]",
)  # fmt: skip


def app_options(*roles: str, required: bool = True) -> Decorator:
    return together(
        option("-b", "--brokers", metavar="HOST:PORT",
               help="Connect to these Kafka brokers.  [default: localhost:9092]"),
        option("--app", metavar="NAME", required=required,
               help="The app's topics and its consumer group take their names from this."),
        option("-X", "--client-option", "client_options", metavar="KEY=VALUE", multiple=True,
               help="Give the Kafka client a setting, as with kcat. Repeat it for several."),
        option("-F", "--client-config", metavar="FILE",
               help="Read client settings from this file, as with kcat. Keep secrets there."),
        option("--client", type=click.Choice(CLIENTS), default=CLIENTS[0], show_default=True,
               help="Use this Kafka client. For confluent, install the fast extra."),
        *(option(f"--{role}-topic", metavar="NAME",
                 help=f"Use this as the {role} topic.  [default: APP.{role}]") for role in roles),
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
