"""`streamnb repair`."""

from typing import Any

import click

from streamnb.cli import options
from streamnb.errors import SetupError
from streamnb.kafka.app import OUTPUTS

_OUTCOMES = {
    True: "was committed",
    False: "was aborted",
    None: "ended in a way that cannot be told",
}


@click.command()
@options.app_options(*OUTPUTS)
@options.option("--yes", is_flag=True, help="Repair them. Otherwise they are only shown.")
def repair(**given: Any) -> None:
    """End an app's hanging transactions as they ended on their other partitions.

    A broker's crash can leave a transaction open in one partition, which hides all later records
    there from readers. Stop the app's workers before you give --yes.
    """
    app = options.app_from(given)

    from streamnb.kafka import repair
    from streamnb.kafka.cluster import Cluster

    with Cluster(app) as cluster:
        if given["yes"]:
            repair.require_stopped(cluster)
        findings = repair.find(cluster)
        for each in findings:
            line = f"The transaction at {each.hanging.place} {_OUTCOMES[each.committed]}"
            if given["yes"] and each.committed is not None:
                repair.end(cluster, each)
                line += ", and is now marked so"
            click.echo(line)
    if not findings:
        click.echo("No transaction is hanging")
    elif not given["yes"]:
        click.echo("Nothing was changed. To repair, stop the workers and add --yes")
    elif any(each.committed is None for each in findings):
        raise SetupError(
            "not all could be repaired. `kafka-transactions.sh abort` clears the rest, but loses "
            "any of their records that were committed"
        )
