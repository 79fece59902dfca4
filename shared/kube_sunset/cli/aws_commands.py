"""`catalog` and `doctor`, the commands that talk to AWS."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Annotated

import typer

from kube_sunset.cli.flags import ContextName, Kubeconfig
from kube_sunset.cli.streams import note, warn, write
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.units import counted
from kube_sunset.report.text import printable

Region = Annotated[
    str | None, typer.Option(metavar="NAME", help="The AWS region. Default: the profile's.")
]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="The AWS profile to use.")]


def catalog(region: Region = None, profile: Profile = None) -> None:
    """Print a region's instance types and prices from AWS, as JSON for --catalog."""
    from kube_sunset.aws.account import Account
    from kube_sunset.aws.prices import fetch_catalog
    from kube_sunset.report.json import render_json

    fetched = fetch_catalog(Account.from_environment(region, profile), datetime.now(UTC))
    warn(fetched.warnings)
    write(render_json(fetched))
    priced = sum(each.hourly_usd is not None for each in fetched.types.values())
    note(f"{counted(len(fetched.types), 'type')} in {fetched.region}, {priced:,} with a price.")


def doctor(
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
) -> None:
    """Check credentials, reachability and permissions, and say how to fix what is missing."""
    if sum(map(bool, (stack, cluster, kubeconfig or context))) > 1:
        raise BadInputError("give one of --stack, --cluster, and --kubeconfig or --context")
    from kube_sunset.serverless.doctor import check_own_access, check_stack

    if stack:
        report = check_stack(stack, region, profile)
    else:
        report = check_own_access(cluster, kubeconfig, context, region, profile)
    failed = False
    for subject, findings in report:
        passed = sum(finding.problem is None for finding in findings)
        lines = [f"{subject}: {passed} of {counted(len(findings), 'check')} passed."]
        by_fix = defaultdict(list)
        for finding in findings:
            if finding.problem:
                by_fix[finding.fix].append(f"  FAILED {finding.check}: {finding.problem}")
        for fix, failures in by_fix.items():
            lines += [*failures, f"    Fix: {fix}"]
        write("".join(f"{printable(line)}\n" for line in lines))
        failed |= bool(by_fix)
    if failed:
        raise typer.Exit(1)
