"""Commands on saved models: `explain`, `inspect` and `merge`."""

import click

from streamnb.cli.options import option
from streamnb.errors import InputError
from streamnb.wording import counted


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("record", nargs=-1, required=True)
@option("--target", metavar="NAME", help="Explain this variable of a network.")
@option("--json", "as_json", is_flag=True, help="Print every part of the explanation, as JSON.")
def explain(model_file: str, record: tuple[str, ...], target: str | None, as_json: bool) -> None:
    """Show why MODEL gives a record its verdict.

    Each line is one piece of evidence, and together they add up to the verdict's log-odds.

    RECORD is a text, NAME=VALUE pairs, or a JSON object. It may also be a file, or - for standard
    input, that holds a text, an object or a raw e-mail. A file is read as `run` reads it.
    """
    from streamnb.cli import models
    from streamnb.cli.work.explain import show_why

    show_why(models.as_classifier(models.opened(model_file), target), record, as_json)


@click.command()
@click.argument("model_file", metavar="MODEL")
@option("--json", "as_json", is_flag=True, help="Print all of it as JSON, with no list cut short.")
def inspect(model_file: str, as_json: bool) -> None:
    """Show what is in a saved model or a network file."""
    from streamnb.cli import models
    from streamnb.cli.work.inspect import show_contents

    show_contents(models.opened(model_file), as_json)


@click.command()
@click.argument("model_files", metavar="MODEL MODEL...", nargs=-1, required=True)
@option("-o", "--out", metavar="FILE", required=True, help="Save the merged model here.")
@option("--base", metavar="FILE",
        help="If all the models grew from this one, count its lessons only once.")  # fmt: skip
def merge(model_files: tuple[str, ...], out: str, base: str | None) -> None:
    """Add up the lessons of saved models that have the same settings."""
    if len(model_files) < 2:
        raise click.UsageError("Give two or more models.")

    from streamnb import catalog
    from streamnb.cli.models import prepare_numba
    from streamnb.models.min_risk import without_costs

    prepare_numba()
    total, shared = catalog.load(model_files[0]), catalog.load(base) if base else None
    for path in model_files[1:]:
        other = catalog.load(path)
        try:
            without_costs(total).merge(without_costs(other), without_costs(shared))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    total.save(out)
    click.echo(f"Saved {counted(total.n_lessons, 'lesson')} to {out}")
