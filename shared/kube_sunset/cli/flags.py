"""The flags that commands share."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from kube_sunset.report.formats import PlanFormat, ReportFormat


def parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError as error:
        raise BadParameter(f"{text!r} is not a time such as 2026-12-02T09:00:00Z") from error


def parse_dollars(text: str) -> float:
    return _parse_amount(text, text.removeprefix("$"))


def parse_percent(text: str) -> float:
    return _parse_amount(text, text.removesuffix("%"))


def parse_seconds(text: str) -> float:
    return _parse_amount(text, text.removesuffix("s"))


def _parse_amount(text: str, number: str) -> float:
    try:
        if 0 <= float(number) < math.inf:
            return float(number)
    except ValueError:
        pass
    raise BadParameter(f"{text!r} is not a number of 0 or more, such as 20 or 2.5")


Snapshots = Annotated[
    list[str] | None,
    Option(
        "--snapshot",
        metavar="PATH",
        help="What `kubectl get -o json` or `-o yaml` printed: a file, a gzipped file, a folder, "
        "a .tar.gz, .tgz or .zip archive, or - for stdin. Repeatable. Without it, the "
        "kubeconfig's cluster is read.",
    ),
]
Kubeconfig = Annotated[
    Path | None,
    Option("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config."),
]
ContextName = Annotated[
    str | None, Option("--context", metavar="NAME", help="The kubeconfig context to use.")
]
ConfigFile = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="Settings in TOML. `kube-sunset config` prints them."),
]
PlanOutput = Annotated[
    PlanFormat,
    Option("--output", "-o", help="`wide` is the table with every eviction and every node."),
]
ReportOutput = Annotated[
    ReportFormat, Option("--output", "-o", help="`wide` is the table with nothing left out.")
]


@dataclass(frozen=True)
class Inputs:
    snapshot: Snapshots = None
    kubeconfig: Kubeconfig = None
    context: ContextName = None
    catalog: Annotated[
        Path | None,
        Option(metavar="FILE", help="Instance types and prices, in place of the bundled table."),
    ] = None
    cloud_facts: Annotated[
        Path | None,
        Option(metavar="FILE", help="What AWS said about the nodes, as the Lambda stored it."),
    ] = None
    state: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Timers and cool-downs from earlier runs. `plan` creates and updates it.",
        ),
    ] = None
    now: Annotated[
        datetime | None,
        Option(parser=parse_time, metavar="TIME", help="RFC 3339. Default: the clock."),
    ] = None
    seed: Annotated[
        int, Option(metavar="N", help="The same input and seed give the same plan.")
    ] = 0


@dataclass(frozen=True)
class Settings:
    """The config file, and the flags that override it. Most are settings of its `[plan]`."""

    config: ConfigFile = None
    preset: Annotated[
        Literal["default", "cluster-autoscaler"] | None,
        Option(help="`cluster-autoscaler` shows what Cluster Autoscaler's defaults would do."),
    ] = None
    strategy: Annotated[
        Literal["best", "all-at-once", "one-by-one"] | None,
        Option(help="How nodes are chosen. Default: best, which never costs more than the others."),
    ] = None
    replace: Annotated[
        bool | None,
        Option("--replace/--no-replace", help="Whether cheaper nodes may be added. Default: yes."),
    ] = None
    demand: Annotated[
        Literal["peak", "now"] | None,
        Option(help="Keep room for the peak and for rollouts, or plan for now. Default: peak."),
    ] = None
    survive: Annotated[
        Literal["none", "node", "zone"] | None,
        Option(help="Keep enough room to lose any one node, or any one zone. Default: none."),
    ] = None
    min_saving: Annotated[
        float | None,
        Option(
            parser=parse_dollars,
            metavar="DOLLARS",
            help="What a swap must save a month for each eviction that it adds.",
        ),
    ] = None
    max_evictions: Annotated[
        int | None, Option(metavar="N", help="Give the best plan within N evictions.")
    ] = None
    headroom: Annotated[
        float | None,
        Option(
            parser=parse_percent,
            metavar="PERCENT",
            help="The share of each pool's cpu and memory to keep free.",
        ),
    ] = None
    effort: Annotated[
        float | None,
        Option(metavar="FACTOR", help="How long to search for a cheaper plan. Default: 1."),
    ] = None
    allow_partial: Annotated[
        bool | None,
        Option("--allow-partial", help="Plan even if the snapshot seems to lack some of the pods."),
    ] = None
    outages: Annotated[
        bool | None,
        Option(
            "--outages/--no-outages",
            help="Whether the last Ready pod of a workload or a Service may move. Default: yes.",
        ),
    ] = None

    def overrides(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        given.pop("config", None)
        preset = {"preset": given.pop("preset")} if self.preset else {}
        drain = {"drain": {"allow_outages": given.pop("outages")}} if "outages" in given else {}
        return preset | drain | ({"plan": given} if given else {})


@dataclass(frozen=True)
class Stops:
    deadline: Annotated[
        float | None,
        Option(
            parser=parse_seconds,
            metavar="SECONDS",
            help="Stop searching this long after the start, and give the best checked plan so far.",
        ),
    ] = None
    work_limit: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Stop where a run with `search.work_done` of N was cut short, to repeat it.",
        ),
    ] = None


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no option groups: show it a dataclass's fields, and pass on the dataclass."""
    groups: dict[str, Any] = {}
    flags: list[inspect.Parameter] = []
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flags += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            flags.append(parameter)

    @wraps(command)
    def flattened(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    keywords = [flag.replace(kind=inspect.Parameter.KEYWORD_ONLY) for flag in flags]
    flattened.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    flattened.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return flattened
