"""`config`, `snapshot`, `catalog` and `doctor`, which prepare for the other commands."""

import sys
from collections import defaultdict
from datetime import UTC, datetime
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from kube_sunset.cli.flags import (
    ConfigFile,
    ContextName,
    HistoryFlags,
    Kubeconfig,
    Now,
    Settings,
    Snapshots,
)
from kube_sunset.cli.streams import Progress, note, warn, write
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.units import counted
from kube_sunset.report.text import printable


def config(
    settings: Settings,
    output: Annotated[
        Literal["table", "toml", "json"],
        typer.Option("--output", "-o", help="`table` is the same as `toml`."),
    ] = "toml",
) -> None:
    """Print the settings in effect, as a commented config file."""
    from kube_sunset.report.formats import render_json
    from kube_sunset.service.config_file import policy_toml, read_policy

    policy = read_policy(settings.config, settings.overrides())
    write(render_json(policy) if output == "json" else policy_toml(policy))


def snapshot(
    snapshots: Snapshots = None,
    kubeconfig: Kubeconfig = None,
    context: ContextName = None,
    config: ConfigFile = None,
    anonymize: Annotated[
        bool, typer.Option("--anonymize", help="Replace names consistently, for a bug report.")
    ] = False,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saved history, to anonymise with it.")
    ] = None,
    history_output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write that history.")
    ] = None,
) -> None:
    """Print a dump of the cluster for --snapshot, with only what a plan needs."""
    from kube_sunset.service.config_file import read_policy
    from kube_sunset.service.loading import annotations_read
    from kube_sunset.service.snapshots import write_snapshot

    if (history or history_output) and not (history and history_output and anonymize):
        raise BadInputError("--history, --history-output and --anonymize go together")
    dump = BytesIO()
    cluster = write_snapshot(
        dump,
        snapshots or (),
        kubeconfig,
        context,
        anonymize=anonymize,
        history=(history, history_output) if history and history_output else None,
        keep_annotations=annotations_read(read_policy(config)),
    )
    warn(cluster.warnings)
    write(dump.getvalue())
    note(f"Wrote {counted(len(cluster.nodes), 'node')} and {counted(len(cluster.pods), 'pod')}.")


def history(
    source: HistoryFlags,
    kubeconfig: Kubeconfig = None,
    context: ContextName = None,
    config: ConfigFile = None,
    now: Now = None,
    usage: Annotated[
        bool, typer.Option("--usage/--no-usage", help="A plan needs no usage, which is most of it.")
    ] = True,
) -> None:
    """Print the cluster's past from Prometheus, as a file for --history."""
    from kube_sunset.service.config_file import read_policy
    from kube_sunset.service.histories import load_history
    from kube_sunset.service.history_file import history_bytes
    from kube_sunset.service.loading import checked_time

    settings = read_policy(config, source.overrides()).history
    if not (settings.prometheus or settings.file):
        raise BadInputError("give --prometheus URL")
    if sys.stdout.isatty():
        raise BadInputError("a history is not text: add `> cluster.history` to the command")
    progress = Progress()
    try:
        found = load_history(
            settings,
            checked_time(now),
            kubeconfig,
            context,
            usage=usage,
            recent=usage,
            progress=progress.report,
        )
    finally:
        progress.show("")
    warn(found.warnings)
    write(history_bytes(found))
    note(
        f"Wrote {found.days:.1f} days of {counted(len(found.workloads), 'workload')}, "
        f"{counted(len(found.containers), 'container')} and {counted(len(found.nodes), 'node')}."
    )


Region = Annotated[
    str | None, typer.Option(metavar="NAME", help="The AWS region. Default: the profile's.")
]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="The AWS profile to use.")]


def catalog(region: Region = None, profile: Profile = None) -> None:
    """Print a region's instance types and prices from AWS, as JSON for --catalog."""
    from kube_sunset.aws.account import Account
    from kube_sunset.aws.prices import fetch_catalog
    from kube_sunset.report.formats import render_json

    fetched = fetch_catalog(Account.from_environment(region, profile), datetime.now(UTC))
    warn(fetched.warnings)
    write(render_json(fetched))
    priced = sum(each.hourly_usd is not None for each in fetched.types.values())
    note(f"{counted(len(fetched.types), 'type')} in {fetched.region}, {priced:,} with a price.")


def doctor(
    source: HistoryFlags,
    stack: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Check a deployed stack and its clusters, from inside."),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Check an EKS cluster with your own AWS credentials."),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: ContextName = None,
    region: Region = None,
    profile: Profile = None,
    config: ConfigFile = None,
    now: Now = None,
) -> None:
    """Check credentials, reachability and permissions, and say how to fix what is missing."""
    if sum(map(bool, (stack, cluster, kubeconfig or context))) > 1:
        raise BadInputError("give one of --stack, --cluster, and --kubeconfig or --context")
    from kube_sunset.serverless.doctor import check_history, check_own_access, check_stack
    from kube_sunset.service.config_file import read_policy
    from kube_sunset.service.loading import checked_time

    past = read_policy(config, source.overrides()).history
    if stack:
        report = check_stack(stack, region, profile)
    else:
        report = check_own_access(cluster, kubeconfig, context, region, profile)
    if past.prometheus or past.file:
        report = chain(report, check_history(past, checked_time(now), kubeconfig, context))
    failed = False
    for subject, findings in report:
        passed = sum(finding.problem is None for finding in findings)
        lines = [f"{subject}: {passed} of {counted(len(findings), 'check')} passed."]
        by_fix = defaultdict(list)
        for finding in findings:
            if finding.problem:
                by_fix[finding.fix].append(f"  FAILED {finding.check}: {finding.problem}")
            elif finding.fix:
                lines.append(f"  Optional, and not allowed: {finding.check}. {finding.fix}")
        for fix, failures in by_fix.items():
            lines += [*failures, f"    Fix: {fix}"]
        write("".join(f"{printable(line)}\n" for line in lines))
        failed |= bool(by_fix)
    if failed:
        raise typer.Exit(1)
