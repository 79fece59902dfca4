"""What every analysing command does around its own work: read, show progress, stop on request."""

import gc
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from kube_sunset.cli.flags import Inputs, Settings, Stops
from kube_sunset.cli.streams import Progress, note, warn
from kube_sunset.model.units import counted

if TYPE_CHECKING:
    from kube_sunset.model.situation import Situation
    from kube_sunset.model.work import Work


@contextmanager
def analysing(
    inputs: Inputs, settings: Settings, stops: Stops
) -> Iterator[tuple["Situation", "Work"]]:
    started = monotonic()
    progress = Progress()
    interrupt_handler = signal.getsignal(signal.SIGINT)
    # A large cluster is millions of live objects, which each collection would walk in vain.
    gc.disable()
    try:
        progress.show("Reading the cluster")
        situation = _load(inputs, settings)
        # Python's own handler would wait for HiGHS or the scheduler kernel to return.
        # Nothing is written from here on, so there is nothing to tidy up.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        from kube_sunset.model.work import Work

        deadline = stops.deadline
        yield (
            situation,
            Work(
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
    if inputs.snapshot and (inputs.kubeconfig or inputs.context):
        warn(["--kubeconfig and --context are not used with --snapshot."])


def _load(inputs: Inputs, settings: Settings) -> "Situation":
    from kube_sunset.service.loading import load_situation

    return load_situation(
        inputs.snapshot or (),
        kubeconfig=inputs.kubeconfig,
        context=inputs.context,
        catalog=inputs.catalog,
        config=settings.config,
        settings=settings.overrides(),
        cloud_facts=inputs.cloud_facts,
        state=inputs.state,
        now=inputs.now,
        seed=inputs.seed,
    )
