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

from kube_sunset.report.formats import PlanFormat, ReportFormat, RightsizeFormat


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
Now = Annotated[
    datetime | None, Option(parser=parse_time, metavar="TIME", help="RFC 3339. Default: the clock.")
]
PlanOutput = Annotated[
    PlanFormat,
    Option("--output", "-o", help="`wide` is the table with every eviction and every node."),
]
ReportOutput = Annotated[
    ReportFormat, Option("--output", "-o", help="`wide` is the table with nothing left out.")
]
RightsizeOutput = Annotated[
    RightsizeFormat,
    Option("--output", "-o", help="`kubectl` is a script of patches, and `kustomize` components."),
]


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


@dataclass(frozen=True, kw_only=True)
class HistoryFlags:
    """They override the config's `[history]`."""

    prometheus: Annotated[
        str | None,
        _text("URL", "Read the history from it, up to --now. Also service://NAMESPACE/NAME:PORT."),
    ] = None
    history: Annotated[str | None, _text("FILE", "What `kube-sunset history` saved.")] = None
    history_days: Annotated[
        int | None, _text("N", "How far back to read Prometheus. Default: 14.")
    ] = None
    prometheus_selector: Annotated[
        str | None, _text("MATCHERS", 'One cluster of a shared store: cluster="prod".')
    ] = None
    prometheus_tenant: Annotated[str | None, _text("ID", "Sent as X-Scope-OrgID.")] = None
    prometheus_token_file: Annotated[
        str | None, _text("FILE", "A bearer token. Default: $KUBE_SUNSET_PROMETHEUS_TOKEN.")
    ] = None
    prometheus_username: Annotated[str | None, _text("NAME", "For basic authentication.")] = None
    prometheus_password_file: Annotated[
        str | None, _text("FILE", "Default: $KUBE_SUNSET_PROMETHEUS_PASSWORD.")
    ] = None
    prometheus_sigv4_region: Annotated[
        str | None,
        _text("NAME", "Sign with AWS credentials. Default: as in an aps-workspaces URL."),
    ] = None
    prometheus_ca_file: Annotated[str | None, _text("FILE", "The authorities to trust.")] = None

    def overrides(self) -> dict[str, Any]:
        given = {
            each.name.removeprefix("prometheus_").removeprefix("history_"): getattr(self, each.name)
            for each in dataclasses.fields(HistoryFlags)
        }
        if not any(value is not None for value in given.values()):
            return {}
        from kube_sunset.model.policy.history import history_overrides

        return history_overrides(given.pop("history"), **given)


@dataclass(frozen=True)
class Inputs(HistoryFlags):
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
            help="Timers, cool-downs and queued evictions. `plan` and `evictions` update it.",
        ),
    ] = None
    now: Now = None
    seed: Annotated[
        int, Option(metavar="N", help="The same input and seed give the same plan.")
    ] = 0


@dataclass(frozen=True)
class Settings:
    """The config file, and the flags that override it. Most are settings of its `[plan]`."""

    config: ConfigFile = None
    preset: Annotated[
        Literal["default", "cluster-autoscaler"] | None,
        Option(help="`cluster-autoscaler` shows where Cluster Autoscaler's defaults would end up."),
    ] = None
    single_loop: Annotated[
        bool | None,
        Option("--single-loop", help="With that preset: its next loop, and not where it ends up."),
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
    max_new_groups: Annotated[
        int | None,
        Option(metavar="N", help="Create at most N node groups for each present one. Default: 1."),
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
    aws_commitments: Annotated[
        bool | None,
        Option(
            "--aws-commitments/--no-aws-commitments",
            help="Read Savings Plans and reservations from AWS. Default: for a live EKS cluster.",
        ),
    ] = None
    cost_explorer: Annotated[
        bool | None,
        Option("--cost-explorer", help="Also ask what else uses them. AWS charges $0.01 a day."),
    ] = None

    def overrides(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        prices = {
            key: given.pop(key) for key in ("aws_commitments", "cost_explorer") if key in given
        }
        given.pop("config", None)
        preset = {"preset": given.pop("preset")} if self.preset else {}
        preset |= {"scale_down": {"single_loop": True}} if given.pop("single_loop", None) else {}
        drain = {"drain": {"allow_outages": given.pop("outages")}} if "outages" in given else {}
        tables = {name: table for name, table in (("plan", given), ("prices", prices)) if table}
        return preset | drain | tables


@dataclass(frozen=True)
class Sizing:
    """They override the config's `[rightsizing]`."""

    sizing: Annotated[
        Literal["cautious", "default", "lean"] | None,
        Option(help="How much room the requests advised from usage leave."),
    ] = None
    namespaces: Annotated[
        list[str] | None,
        Option(
            "--requests-in", metavar="NAMESPACE", help="Advise requests only there. Repeatable."
        ),
    ] = None

    def overrides(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value}
        return {"rightsizing": given} if given else {}


@dataclass(frozen=True)
class Heat:
    """It overrides the config's `[eviction]`."""

    sustained: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            help="How long a node must be hot. 0 acts on a single reading. Default: 10m.",
        ),
    ] = None

    def overrides(self) -> dict[str, Any]:
        return {} if self.sustained is None else {"eviction": {"sustained": self.sustained}}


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
