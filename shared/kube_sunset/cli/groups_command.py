"""`groups`: the configuration that the node groups and their autoscalers should have."""

from pathlib import Path
from typing import Annotated

import typer

from kube_sunset.cli.analysis_commands import analysing
from kube_sunset.cli.flags import Inputs, Settings, Stops
from kube_sunset.cli.streams import terminal, warn, write
from kube_sunset.model.errors import BadInputError
from kube_sunset.report.formats import FOR_PEOPLE, GroupsFormat, render_groups


def groups(
    inputs: Inputs,
    settings: Settings,
    stops: Stops,
    backtest: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Backtest this configuration, in the form of `-o json`, and search for no other.",
        ),
    ] = None,
    show: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Print what `-o json` saved, with no cluster and no new search."
        ),
    ] = None,
    output: Annotated[
        GroupsFormat,
        typer.Option(
            "--output",
            "-o",
            help="`wide` adds the order of the migration. `eksctl` and `terraform` give the new "
            "groups as code, and `karpenter` the patches to NodePools.",
        ),
    ] = "table",
) -> None:
    """Advise node groups and autoscaler settings, by a backtest of the bill."""
    from kube_sunset.service.stored_files import read_configuration, read_group_advice

    if show and (backtest or inputs != Inputs() or settings != Settings()):
        raise BadInputError("--show prints saved advice as it is, so it takes only --output.")
    if show:
        advice = read_group_advice(show)
    else:
        own = read_configuration(backtest) if backtest else None
        with analysing(inputs, settings, stops) as (situation, work):
            from kube_sunset.service import analysis

            advice = analysis.groups(situation, work, own)
    if output not in FOR_PEOPLE:
        warn((*advice.warnings, *advice.assumptions))
    write(render_groups(advice, output, terminal()))
