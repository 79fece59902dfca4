"""`plan`, `demo` and `explain`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from kube_sunset.cli.flags import Inputs, ReportFormat, Settings, Stops, parse_dollars
from kube_sunset.cli.outputs import PlanFormat, write_plan, write_report
from kube_sunset.cli.running import analysing
from kube_sunset.cli.streams import note, warn
from kube_sunset.report.text import dollars

_OVER_LIMIT = 3
_SAMPLE = Path(__file__).parent.parent / "data" / "sample.json.gz"
_SAMPLE_TIME = datetime(2026, 12, 2, tzinfo=UTC)


def plan(
    inputs: Inputs,
    settings: Settings,
    stops: Stops,
    output: PlanFormat = "table",
    assume_fixed: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="Show the hypothetical plan without this blocker. Repeatable."
        ),
    ] = None,
    fail_over: Annotated[
        float | None,
        typer.Option(
            parser=parse_dollars,
            metavar="DOLLARS",
            help="Exit with 3 if the plan saves more than this a month.",
        ),
    ] = None,
) -> None:
    """Say which nodes to retire or swap, and in which order."""
    from kube_sunset.service.state_file import check_writable, write_state

    # A hypothetical run must not start the clocks of real nodes.
    state = None if assume_fixed else inputs.state
    with analysing(inputs, settings, stops) as (situation, work):
        from kube_sunset.advisor import make_plan

        if state:
            check_writable(state)
        found, memory = make_plan(situation, work, assume_fixed or ())
    if state:
        write_state(state, memory)
    warn(found.warnings)
    write_plan(found, situation.cluster, output)
    if fail_over is not None and found.cost.monthly_saving > fail_over:
        saving = dollars(found.cost.monthly_saving)
        note(f"The plan saves {saving} a month, which is over --fail-over {fail_over:g}.")
        raise typer.Exit(_OVER_LIMIT)


def demo(settings: Settings, output: PlanFormat = "table") -> None:
    """Plan a generated sample cluster, with no cluster and no AWS."""
    plan(Inputs(snapshot=[str(_SAMPLE)], now=_SAMPLE_TIME), settings, Stops(), output)


def explain(
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="A node's name, or NAMESPACE/POD.")
    ],
    inputs: Inputs,
    settings: Settings,
    stops: Stops,
    output: ReportFormat = "table",
) -> None:
    """Say why a node or a pod stays, or where it goes."""
    with analysing(inputs, settings, stops) as (situation, work):
        from kube_sunset.advisor import make_plan
        from kube_sunset.explain.target import explain as explain_target
        from kube_sunset.explain.target import find_target
        from kube_sunset.report.explanation_outline import explanation_outline

        find_target(situation.cluster, target)  # a typo should not wait for the search
        found, _ = make_plan(situation, work)
        explanation = explain_target(situation, found, target)
    warn(found.warnings)
    write_report(explanation, explanation_outline, output)
