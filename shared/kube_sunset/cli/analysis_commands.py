"""The commands that analyse a cluster and change nothing."""

import gc
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

import typer

from kube_sunset.cli.flags import (
    Heat,
    Inputs,
    PlanOutput,
    ReportOutput,
    RightsizeOutput,
    Settings,
    Sizing,
    Stops,
    parse_dollars,
)
from kube_sunset.cli.streams import Progress, note, terminal, warn, write
from kube_sunset.model.units import counted
from kube_sunset.report.formats import FOR_PEOPLE, render_json, render_plan, render_rightsizing
from kube_sunset.report.text import dollars

if TYPE_CHECKING:
    from kube_sunset.model.frozen import Document
    from kube_sunset.model.plan import Plan
    from kube_sunset.model.search_budget import SearchBudget
    from kube_sunset.model.situation import Situation
    from kube_sunset.report.outline import Block, Limit

_OVER_LIMIT = 3
_SAMPLE = Path(__file__).parent.parent / "data" / "sample.json.gz"
_SAMPLE_HISTORY = _SAMPLE.with_name("sample.history")
_SAMPLE_TIME = datetime(2026, 12, 2, tzinfo=UTC)


def plan(
    inputs: Inputs,
    settings: Settings,
    sizing: Sizing,
    stops: Stops,
    output: PlanOutput = "table",
    assume_fixed: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="Show the hypothetical plan without this blocker, or with the `requests` or the "
            "`requests-shortlist` that `rightsize` advises. Repeatable.",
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
    usage: Annotated[
        bool | None,
        typer.Option(
            "--usage/--no-usage",
            help="Estimate what requests from usage would save. Default: with --history only.",
        ),
    ] = None,
) -> None:
    """Give the ways to lower the bill, and the steps that retire or swap nodes."""
    from kube_sunset.model.rightsizing import ALL_REQUESTS, SHORTLIST
    from kube_sunset.service.stored_files import check_writable, write_state

    # A hypothetical run must not start the clocks of real nodes.
    state = None if assume_fixed else inputs.state
    if {ALL_REQUESTS, SHORTLIST} & {*(assume_fixed or ())}:
        usage = True
    with analysing(inputs, settings, stops, sizing, usage=usage) as (situation, work):
        from kube_sunset.service import analysis

        if state:
            check_writable(state)
        found, memory = analysis.plan(situation, work, assume_fixed or ())
    if state:
        write_state(state, memory)
    _warn_of(found, output)
    write(render_plan(found, output, terminal()))
    if fail_over is not None and found.cost.monthly_saving > fail_over:
        saving = "up to " * bool(found.cost.spot_nodes_at_on_demand_price)
        saving += dollars(found.cost.monthly_saving)
        note(f"The plan saves {saving} a month, which is over --fail-over {fail_over:g}.")
        raise typer.Exit(_OVER_LIMIT)


def demo(settings: Settings, output: PlanOutput = "table") -> None:
    """Plan a generated sample cluster, with no cluster and no AWS."""
    inputs = Inputs(snapshot=[str(_SAMPLE)], history=str(_SAMPLE_HISTORY), now=_SAMPLE_TIME)
    plan(inputs, settings, Sizing(), Stops(), output)


def show(
    file: Annotated[Path, typer.Argument(metavar="PLAN", help="What `plan -o json` printed.")],
    output: PlanOutput = "table",
) -> None:
    """Print a saved plan in any format, with no cluster and no new search."""
    from kube_sunset.service.stored_files import read_plan

    found = read_plan(file)
    _warn_of(found, output)
    write(render_plan(found, output, terminal()))


def explain(
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="A node's name, or NAMESPACE/POD.")
    ],
    inputs: Inputs,
    settings: Settings,
    stops: Stops,
    output: ReportOutput = "table",
) -> None:
    """Say why a node or a pod stays, or where it goes."""
    with analysing(inputs, settings, stops) as (situation, work):
        from kube_sunset.report.component_outlines import explanation_outline
        from kube_sunset.service import analysis

        found, explanation = analysis.explain(situation, work, target)
    _warn_of(found, output)
    write_report(explanation, partial(explanation_outline, explanation, found), output)


def nodes(inputs: Inputs, settings: Settings, stops: Stops, output: ReportOutput = "table") -> None:
    """List each node's price and spare memory, and whether it can go."""
    with analysing(inputs, settings, stops) as (situation, work):
        from kube_sunset.report.component_outlines import nodes_outline
        from kube_sunset.service import analysis

        found, table = analysis.list_nodes(situation, work)
    _warn_of(found, output)
    write_report(table, partial(nodes_outline, table, found), output)


def rightsize(
    inputs: Inputs,
    settings: Settings,
    sizing: Sizing,
    stops: Stops,
    output: RightsizeOutput = "table",
) -> None:
    """Say which requests to change, from usage and from VPAs, and how many nodes that frees."""
    with analysing(inputs, settings, stops, sizing, usage=True) as (situation, work):
        from kube_sunset.service import analysis

        advice = analysis.rightsize(situation, work)
    priced = bool(advice.saving or advice.usage_saving)
    warn((*analysis.input_warnings(situation, priced=priced), *advice.warnings))
    write(render_rightsizing(advice, output, terminal()))


def expand(inputs: Inputs, settings: Settings, output: ReportOutput = "table") -> None:
    """Say which node group to grow for the Pending pods, and what that costs."""
    with analysing(inputs, settings, Stops()) as (situation, _):
        from kube_sunset.report.component_outlines import expansion_outline
        from kube_sunset.service import analysis

        advice = analysis.expand(situation)
    warn((*analysis.input_warnings(situation, priced=False), *advice.warnings))
    write_report(advice, partial(expansion_outline, advice), output)


def _warn_of(found: "Plan", output: str) -> None:
    from kube_sunset.report import summary

    warn(summary.warnings(found) if output in FOR_PEOPLE else summary.folded(found.warnings, found))


def write_report(
    document: "Document", outline: Callable[["Limit"], Iterable["Block"]], output: str
) -> None:
    if output == "json":
        write(render_json(document))
    else:
        from kube_sunset.report.outline import Limit

        write(terminal().render(outline(Limit(wide=output == "wide"))))


@contextmanager
def analysing(
    inputs: Inputs,
    settings: Settings,
    stops: Stops,
    more: Sizing | Heat | None = None,
    *,
    usage: bool | None = False,
    recent: bool = False,
) -> Iterator[tuple["Situation", "SearchBudget"]]:
    """Read the inputs, show progress, and stop on request."""
    started = monotonic()
    progress = Progress()
    interrupt_handler = signal.getsignal(signal.SIGINT)
    # A large cluster is millions of live objects, which each collection would walk in vain.
    gc.disable()
    try:
        progress.show("Reading the cluster")
        situation = _load(inputs, settings, more or Sizing(), progress, usage=usage, recent=recent)
        # Python's own handler would wait for HiGHS or the scheduler kernel to return.
        # Nothing is written from here on, so there is nothing to tidy up.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        from kube_sunset.model.search_budget import SearchBudget

        deadline = stops.deadline
        yield (
            situation,
            SearchBudget(
                out_of_time=lambda: deadline is not None and monotonic() - started >= deadline,
                progress=progress.report,
                limit=stops.work_limit,
            ),
        )
    finally:
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGINT, interrupt_handler)
        progress.show("")
    nodes, pods = len(situation.cluster.nodes), len(situation.cluster.pods)
    seconds = monotonic() - started
    note(f"Analysed {counted(nodes, 'node')} and {counted(pods, 'pod')} in {seconds:.1f} s.")
    proxied = situation.policy.history.prometheus.startswith("service:")
    if inputs.snapshot and (inputs.kubeconfig or inputs.context) and not proxied:
        warn(["--kubeconfig and --context are not used with --snapshot."])


def _load(
    inputs: Inputs,
    settings: Settings,
    more: Sizing | Heat,
    progress: Progress,
    *,
    usage: bool | None,
    recent: bool,
) -> "Situation":
    from kube_sunset.service.loading import load_situation

    return load_situation(
        inputs.snapshot or (),
        kubeconfig=inputs.kubeconfig,
        context=inputs.context,
        catalog=inputs.catalog,
        config=settings.config,
        settings=settings.overrides() | inputs.overrides() | more.overrides(),
        usage=usage,
        recent=recent,
        progress=progress.report,
        cloud_facts=inputs.cloud_facts,
        state=inputs.state,
        now=inputs.now,
        seed=inputs.seed,
    )
