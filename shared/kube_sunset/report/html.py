"""Pages that load nothing from outside. Each extends `page/layout.html.j2`."""

import re
import shlex
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup, escape

from kube_sunset.model.costs import Costs
from kube_sunset.model.plan import Plan
from kube_sunset.model.rightsizing import Rightsizing
from kube_sunset.model.units import counted
from kube_sunset.report import cash, costs, demand, overview, rightsizing, summary, wording
from kube_sunset.report.demand_chart import charts
from kube_sunset.report.node_map import node_map
from kube_sunset.report.text import dollars, printable


def render_html(plan: Plan) -> str:
    drawn = node_map(plan, plan.contents) if plan.contents and plan.nodes else None
    return render_page(
        "page.html.j2",
        scripts=["map.js"] if drawn else [],
        plan=plan,
        summary=summary,
        cash=cash,
        wording=wording,
        overview=overview,
        demand=demand,
        rightsizing=rightsizing,
        costs=costs,
        divided=plan.costs,
        charts=charts(plan.demand, with_after=bool(plan.steps)),
        advice=Rightsizing(message="", recommendations=plan.request_changes),
        priced=any(node.hourly_price is not None for node in plan.nodes),
        unpriced=wording.unpriced_names(plan),
        evictions=[(n, each) for n, step in enumerate(plan.steps, 1) for each in step.evict],
        workloads=wording.evicted_workloads(plan),
        step_of={name: n for n, step in enumerate(plan.steps, 1) for name in step.retire},
        node_map=drawn,
    )


def render_rightsizing_html(advice: Rightsizing) -> str:
    return render_page("rightsize.html.j2", advice=advice, rightsizing=rightsizing)


def render_costs_html(divided: Costs) -> str:
    return render_page("costs_page.html.j2", divided=divided, costs=costs)


def render_page(template: str, scripts: Sequence[str] = (), **context: object) -> str:
    """Every page gets the style, and the script that sorts and searches tables."""
    script = "".join(map(_asset, ("tables.js", *scripts)))
    digest = b64encode(sha256(script.encode()).digest()).decode()
    page = _templates().get_template(template)
    return page.render(context, style=_asset("page.css"), script=script, script_hash=digest)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        dollars=dollars,
        monthly_dollars=wording.monthly_dollars,
        counted=counted,
        quoted=shlex.quote,
        with_code=_with_code,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _with_code(sentence: str) -> Markup:
    """Set the commands that a sentence has in backticks as code."""
    text = str(escape(printable(sentence)))
    return Markup(re.sub(r"`((?:kube-sunset |-)[^`]*)`", r"<code>\1</code>", text))


def _asset(name: str) -> str:
    return (files("kube_sunset.report") / "page" / name).read_text(encoding="utf-8")
