"""`savings`, which reads a deployed stack's ledger."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from kube_sunset.cli.flags import ReportOutput, parse_time
from kube_sunset.cli.setup_commands import Profile, Region
from kube_sunset.cli.streams import terminal, write
from kube_sunset.model.errors import BadInputError


def savings(
    stack: Annotated[
        str | None, typer.Option(metavar="NAME", help="The deployed stack. Default: kube-sunset.")
    ] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its DynamoDB table, in place of --stack.")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Or REGION/NAME, or ACCOUNT/REGION/NAME. Default: all."),
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(parser=parse_time, metavar="DATE", help="The first day, in UTC."),
    ] = None,
    region: Region = None,
    profile: Profile = None,
    output: ReportOutput = "table",
) -> None:
    """Show what the stack advised, what was done, and how the bill really moved."""
    if stack and table:
        raise BadInputError("give --stack or --table, not both")
    from kube_sunset.aws.account import Account
    from kube_sunset.aws.table import DynamoTable
    from kube_sunset.report.formats import render_json
    from kube_sunset.report.outline import Limit
    from kube_sunset.report.savings import savings_outline
    from kube_sunset.serverless.savings import read_savings
    from kube_sunset.service.loading import checked_time

    start = since and checked_time(since.replace(tzinfo=since.tzinfo or UTC))
    account = Account.from_environment(region, profile)
    name = table or account.stack_output(stack or "kube-sunset", "TableName")
    found = read_savings(DynamoTable(account, name), cluster, start)
    if output == "json":
        write(render_json(found))
    else:
        write(terminal().render(savings_outline(found, Limit(wide=output == "wide"))))
