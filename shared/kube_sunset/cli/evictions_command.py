"""`evictions`, which says which pods to move now."""

from functools import partial

from kube_sunset.cli.analysis_commands import analysing, write_report
from kube_sunset.cli.flags import Heat, Inputs, ReportOutput, Settings, Stops
from kube_sunset.cli.streams import warn


def evictions(
    inputs: Inputs, settings: Settings, heat: Heat, stops: Stops, output: ReportOutput = "table"
) -> None:
    """Say which pods to move now, why, and where each will land."""
    from kube_sunset.service.stored_files import check_writable, write_state

    with analysing(inputs, settings, stops, heat, usage=None, recent=True) as (situation, work):
        from kube_sunset.report.evictions import evictions_outline
        from kube_sunset.service import analysis

        if inputs.state:
            check_writable(inputs.state)
        advice, memory = analysis.evictions(situation, work)
    warn((*analysis.input_warnings(situation, priced=False), *advice.warnings))
    write_report(advice, partial(evictions_outline, advice), output)
    # Only now, so that a batch that nobody saw does not count as released.
    if inputs.state and memory:
        write_state(inputs.state, memory)
