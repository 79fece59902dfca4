"""`apply`, the one command that changes a cluster."""

import signal
import sys
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Argument, Option

from kube_sunset.cli.flags import ContextName, Kubeconfig
from kube_sunset.cli.streams import write
from kube_sunset.model.errors import BadInputError


def apply(
    plan: Annotated[
        Path, Argument(metavar="PLAN", help="What `kube-sunset plan --output json` wrote.")
    ],
    kubeconfig: Kubeconfig = None,
    context: ContextName = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before each step.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check and show the steps, and change nothing.")
    ] = False,
    terminate: Annotated[
        bool, Option("--terminate", help="Terminate each drained node, and shrink its group.")
    ] = False,
    profile: Annotated[
        str | None, Option(metavar="NAME", help="The AWS profile for --terminate.")
    ] = None,
    timeout: Annotated[
        str, Option(metavar="DURATION", help="The longest wait for one pod or node.")
    ] = "15m",
    config: Annotated[
        Path | None, Option(metavar="FILE", help="The settings that the plan was made with.")
    ] = None,
    catalog: Annotated[
        Path | None, Option(metavar="FILE", help="The catalogue that the plan was made with.")
    ] = None,
) -> None:
    """Carry out a plan, checking it again before each step. Run it again to resume."""
    from kube_sunset.apply.checking import Checker, refuse_hypothetical
    from kube_sunset.apply.narration import Narrator
    from kube_sunset.apply.runner import Runner
    from kube_sunset.kube.actions import Actions
    from kube_sunset.kube.client import connect
    from kube_sunset.kube.live import read_live
    from kube_sunset.service.catalog_file import read_catalog
    from kube_sunset.service.config_file import read_policy
    from kube_sunset.service.loading import annotations_read
    from kube_sunset.service.stored_files import read_plan

    longest_wait, document = _duration(timeout), read_plan(plan)
    refuse_hypothetical(document)
    prices, policy = read_catalog(catalog), read_policy(config, {})
    connection = connect(kubeconfig, context)
    read = partial(read_live, connection, keep_annotations=annotations_read(policy))
    runner = Runner(
        Checker(document, read, prices, policy),
        Actions(connection),
        Narrator(document, _write_line),
        longest_wait,
        confirm=None if yes else _confirm,
    )
    if terminate:
        from kube_sunset.apply.terminating import Terminator

        runner.terminator = Terminator(runner.actions, document.cluster.region, profile)
    usual_handler = signal.signal(signal.SIGINT, _interrupt)
    try:
        (runner.rehearse if dry_run else runner.run)()
    finally:
        signal.signal(signal.SIGINT, usual_handler)


def _duration(text: str) -> timedelta:
    from kube_sunset.model.duration import parse_duration

    try:
        duration = parse_duration(text)
    except ValueError as error:
        raise BadInputError(f"--timeout {text!r}: {error}") from error
    if not duration:
        raise BadInputError("--timeout must be more than 0: every wait has an end")
    return duration


def _write_line(line: str) -> None:
    # Ctrl-C ends `apply | tee` as a whole, and the nodes must still be uncordoned.
    with suppress(typer.Exit):
        write(f"{line}\n")


def _confirm(question: str) -> bool:
    typer.echo(f"{question} [y/N] ", err=True, nl=False)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _interrupt(*_: object) -> NoReturn:
    """A second Ctrl-C must not cut the uncordoning short."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt
