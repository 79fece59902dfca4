"""The plan as one page that loads nothing from outside."""

import shlex
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.plan import Plan
from kube_sunset.model.units import counted
from kube_sunset.report import wording
from kube_sunset.report.node_map import node_map
from kube_sunset.report.step_rows import step_rows
from kube_sunset.report.text import dollars, monthly, printable

_STEPS = 100


def render_html(plan: Plan, cluster: Cluster) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        dollars=dollars, monthly=monthly, counted=counted, quoted=shlex.quote
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = _asset("tables.js") + _asset("map.js")
    return environment.from_string(_asset("page.html.j2")).render(
        plan=plan,
        wording=wording,
        step_rows=step_rows(plan, _STEPS),
        step_of={name: n for n, step in enumerate(plan.steps, 1) for name in step.retire},
        node_map=node_map(plan, cluster),
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (files("kube_sunset.report") / "page" / name).read_text(encoding="utf-8")
