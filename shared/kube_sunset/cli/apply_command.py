"""`apply` and `uncordon`, the only commands that change a cluster."""

import math
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from kube_sunset.cli.flags import ContextName, Kubeconfig
from kube_sunset.cli.streams import is_output_closed, note, write
from kube_sunset.model.errors import BadInputError

if TYPE_CHECKING:
    from kube_sunset.apply.session import Session
    from kube_sunset.model.policy import Policy

_SHORT_OF_SAVING = 4
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]


def apply(
    plan: Annotated[
        Path, Argument(metavar="PLAN", help="What `plan` or `evictions` wrote with -o json.")
    ],
    kubeconfig: Kubeconfig = None,
    context: ContextName = None,
    yes: Yes = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check and show the steps, and change nothing.")
    ] = False,
    least_saving: Annotated[
        float | None,
        Option(
            metavar="DOLLARS",
            help="Exit with 4 if less is saved a month, before commitments. "
            "By default, 70% of the plan's saving.",
        ),
    ] = None,
    max_evictions: Annotated[
        int | None,
        Option(metavar="N", min=0, help="By default, a quarter more than the plan's, and 10."),
    ] = None,
    max_outages: Annotated[
        int | None, Option(metavar="N", min=0, help="By default, a quarter more than the plan's.")
    ] = None,
    strict: Annotated[
        bool,
        Option(
            "--strict", help="Evict only the plan's own pods, one by one, and stop at a change."
        ),
    ] = False,
    terminate: Annotated[
        bool, Option("--terminate", help="Terminate each drained node, and shrink its group.")
    ] = False,
    profile: Annotated[
        str | None, Option(metavar="NAME", help="The AWS profile for --terminate.")
    ] = None,
    timeout: Annotated[
        str, Option(metavar="DURATION", help="The longest wait for one pod, node or server.")
    ] = "15m",
    config: Annotated[
        Path | None, Option(metavar="FILE", help="The settings that the plan was made with.")
    ] = None,
    catalog: Annotated[
        Path | None, Option(metavar="FILE", help="The catalogue that the plan was made with.")
    ] = None,
) -> None:
    """Carry out a plan within its limits, as the cluster changes. Run it again to resume."""
    from kube_sunset.apply.checking import Checker, refuse_hypothetical
    from kube_sunset.apply.evicting import BatchRunner
    from kube_sunset.apply.replanning import ReplanningRunner, ShortError
    from kube_sunset.apply.strict import StrictRunner
    from kube_sunset.model.evictions import Evictions
    from kube_sunset.service.catalog_file import read_catalog
    from kube_sunset.service.config_file import read_policy
    from kube_sunset.service.stored_files import read_plan_or_evictions

    limits = _limits(least_saving, max_evictions, max_outages, strict=strict)
    longest_wait, document = _duration(timeout), read_plan_or_evictions(plan)
    prices, policy = read_catalog(catalog), read_policy(config, {})
    if isinstance(document, Evictions):
        if limits or strict or terminate:
            raise BadInputError(
                f"{plan} is a list of evictions. --terminate, --strict, --least-saving, "
                "--max-evictions and --max-outages are for a plan"
            )
        with session(kubeconfig, context, longest_wait, policy, ask=not yes) as opened:
            batch = BatchRunner(opened, document, prices)
            return (batch.rehearse if dry_run else batch.run)()
    refuse_hypothetical(document)
    with session(kubeconfig, context, longest_wait, policy, ask=not yes) as opened:
        checker, terminator = Checker(document, opened.read, prices, policy), None
        if terminate:
            from kube_sunset.apply.terminating import Terminator

            terminator = Terminator(opened, document.cluster.region, profile)
        runner = (
            StrictRunner(opened, checker, terminator)
            if strict
            else ReplanningRunner(opened, checker, terminator, limits)
        )
        try:
            (runner.rehearse if dry_run else runner.run)()
        except ShortError as error:
            note(f"error: {error}")
            raise typer.Exit(_SHORT_OF_SAVING) from error


def uncordon(
    kubeconfig: Kubeconfig = None,
    context: ContextName = None,
    yes: Yes = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show them.")] = False,
    drained: Annotated[
        bool, Option("--drained", help="Uncordon drained nodes too. None may be shutting down.")
    ] = False,
) -> None:
    """Show the cordons and taints that a killed apply left, and lift them."""
    from kube_sunset.apply.leftovers import lift_leftovers, show_leftovers
    from kube_sunset.model.policy import Policy

    with session(kubeconfig, context, timedelta(minutes=1), Policy(), ask=not yes) as opened:
        (show_leftovers if dry_run else lift_leftovers)(opened, drained_too=drained)


@contextmanager
def session(
    kubeconfig: Path | None, context: str | None, timeout: timedelta, policy: "Policy", *, ask: bool
) -> Iterator["Session"]:
    """Within it, a signal or a closed output unwinds the run, and becomes the exit code."""
    from kube_sunset.apply.session import Session
    from kube_sunset.apply.signals import Interrupted, Stopper
    from kube_sunset.kube.client import sign_in
    from kube_sunset.kube.patient import PatientConnection
    from kube_sunset.report.text import printable

    stopper = Stopper()

    def say(line: str) -> None:
        try:
            write(f"{printable(line)}\n")
        except (typer.Exit, BadInputError):  # a terminal that hung up is no broken pipe
            stopper.interrupt(signal.SIGPIPE)

    def watch_output() -> None:
        if is_output_closed():
            stopper.interrupt(signal.SIGPIPE)

    confirm = _confirm if ask else None
    try:
        with stopper.listening():
            connection = PatientConnection(lambda: sign_in(kubeconfig, context), say)
            yield Session(connection, policy, say, stopper, timeout, confirm, [watch_output])
    except Interrupted as interruption:
        raise typer.Exit(interruption.exit_code) from None


def _limits(
    least_saving: float | None, evictions: int | None, outages: int | None, *, strict: bool
) -> dict[str, Any]:
    """Return the fields of an approval that were given."""
    fields = {"least_saving": least_saving, "most_evictions": evictions, "most_outages": outages}
    given = {name: value for name, value in fields.items() if value is not None}
    if given and strict:
        raise BadInputError(
            "--strict takes the plan as it is, with no --least-saving, --max-evictions or "
            "--max-outages"
        )
    if least_saving is not None and not math.isfinite(least_saving):
        raise BadInputError("--least-saving must be a number of dollars a month")
    return given if least_saving is None else {**given, "most_staying": None}


def _duration(text: str) -> timedelta:
    from kube_sunset.model.duration import parse_duration

    try:
        duration = parse_duration(text)
    except ValueError as error:
        raise BadInputError(f"--timeout {text!r}: {error}") from error
    if not duration:
        raise BadInputError("--timeout must be more than 0: every wait has an end")
    return duration


def _confirm(question: str) -> bool:
    typer.echo(f"{question} [y/N] ", err=True, nl=False)
    return sys.stdin is not None and sys.stdin.readline().strip().lower() in ("y", "yes")
