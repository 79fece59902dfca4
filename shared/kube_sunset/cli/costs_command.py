"""`costs`: who causes the bill."""

import re
from typing import Annotated, Literal

import typer

from kube_sunset.cli.analysis_commands import analysing
from kube_sunset.cli.flags import ConfigFile, Inputs, Settings, Stops
from kube_sunset.cli.streams import terminal, warn, write
from kube_sunset.report.formats import CostsFormat, render_costs


def _parse_by(text: str) -> str:
    if text in ("namespace", "workload", "node-group") or re.fullmatch(r"label:[\w./-]+", text):
        return text
    raise typer.BadParameter(
        f"{text!r} is not namespace, workload, node-group, or a label such as label:team"
    )


def costs(
    inputs: Inputs,
    config: ConfigFile = None,
    by: Annotated[
        str,
        typer.Option(
            parser=_parse_by, metavar="WHAT", help="namespace, workload, node-group or label:KEY."
        ),
    ] = "namespace",
    idle: Annotated[
        Literal["apart", "share"],
        typer.Option(help="Show the room that no pod takes apart, or share it among the rows."),
    ] = "apart",
    daemonsets: Annotated[
        Literal["own", "apart", "share"],
        typer.Option(
            help="Charge DaemonSets like any pod, give them a row, or share them among the rows."
        ),
    ] = "own",
    usage: Annotated[
        bool, typer.Option("--usage/--no-usage", help="Whether to read usage from the history.")
    ] = True,
    allow_partial: Annotated[
        bool | None,
        typer.Option("--allow-partial", help="Go on even if the snapshot seems to lack some pods."),
    ] = None,
    output: Annotated[
        CostsFormat, typer.Option("--output", "-o", help="`wide` is the table with every row.")
    ] = "table",
) -> None:
    """Divide the bill by namespace, workload, label or node group."""
    settings = Settings(config=config, allow_partial=allow_partial)
    with analysing(inputs, settings, Stops(), usage=usage) as (situation, _):
        from kube_sunset.service import analysis

        found = analysis.costs(situation, by, idle, daemonsets)
    warn((*analysis.input_warnings(situation, priced=False), *found.warnings))
    write(render_costs(found, output, terminal()))
