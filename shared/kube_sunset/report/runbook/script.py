"""Lays out the runbook. Whatever comes from the cluster is a quoted argument, never a comment."""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from textwrap import indent

from kube_sunset.model.plan import Eviction, Plan, Step
from kube_sunset.report import summary, wording
from kube_sunset.report.runbook.adding import additions
from kube_sunset.report.runbook.hazards import autoscaler_warnings, step_warnings
from kube_sunset.report.runbook.removing import Instruction, removals
from kube_sunset.report.runbook.shell import CONTINUED, message, quoted

_HEADER = """\
#!/usr/bin/env bash
# A kube-sunset runbook. Read it, then run it with kubectl's current context and your AWS profile:
#
#   bash runbook.sh [FIRST_STEP]
#
# It asks before each step, and waits up to $TIMEOUT seconds (900) for each pod or node. When it
# stops, it uncordons the nodes that it has not drained. To resume, give the step to start from; a
# step that is run twice adds its nodes twice.
#
# Names are in single quotes so that nothing in them is expanded, and a plan may not need every
# function.
# shellcheck disable=SC1003,SC1111,SC1112,SC2016,SC2088,SC2317,SC2329
"""
_NO_REPLANNING = (
    "This script does not plan again: it holds only for the cluster as it was read, and stops at a "
    "pod that it does not know. In a cluster that keeps changing, use `kube-sunset apply`."
)


def render_runbook(plan: Plan) -> str:
    if plan.hypothetical:
        refusal = message(summary.caveats(plan)[0])
        return f"{_HEADER}\nprintf '%s\\n' {refusal} >&2\nexit 2\n"
    functions = files(__package__).joinpath("functions.sh").read_text(encoding="utf-8")
    definitions = {each.definitions for each in additions(plan).values()} - {""}
    return "\n".join([_HEADER, functions, *sorted(definitions), *_opening(plan), *_steps(plan), ""])


def _opening(plan: Plan) -> Iterator[str]:
    yield from (f"say {message(text)}" for text in summary.lines(plan))
    if not plan.steps:
        return
    last = len(plan.steps)
    yield f"((first_step <= {last})) || fail 'the last step is {last}.'"
    for text in wording.fit_legend(step.assurance for step in plan.steps if step.evict):
        yield f"say {message(text)}"
    for warning in autoscaler_warnings(plan):
        yield f"warn {message(warning)}"
    yield f"say {message(_NO_REPLANNING)}"
    if plan.cluster.uid:
        yield f"check_cluster {quoted(plan.cluster.uid)}"
    else:
        yield from _comparing_nodes(plan)
    adding = additions(plan).values()
    if any("${CLUSTER_NAME:?}" in command for each in adding for command in each.commands):
        yield ': "${CLUSTER_NAME:?set it to the name of the EKS cluster}"'


def _comparing_nodes(plan: Plan) -> Iterator[str]:
    """The nodes that stay must all be there. An earlier run may have removed the others."""
    retired = {name for step in plan.steps for name in step.retire}
    kept, going = (
        [
            quoted(f"{n.name},{n.instance_id or ''}")
            for n in plan.nodes
            if (n.name in retired) == goes
        ]
        for goes in (False, True)
    )
    yield CONTINUED.join(["check_nodes", *kept, "--", *going])


def _steps(plan: Plan) -> Iterator[str]:
    adding, removing = additions(plan), removals(plan)
    titles = list(wording.step_titles(plan))
    lingering: list[str] = []
    for number, (step, warnings) in enumerate(zip(plan.steps, step_warnings(plan), strict=True), 1):
        lines = [f"say {message(note)}" for note in step.notes]
        for warning in warnings:
            lines.append(f"warn {message(warning.text)}")
            lines += (f"say {message(each)}" for each in _on_one_line(warning.commands))
        lines.append(f"confirm 'Run step {number}?'")
        if step.needs_retired_gone:
            lines += (f"await 'a retired node to go' is_gone {quoted(name)}" for name in lingering)
            lingering = []
        lines += _adding(step, adding)
        lines.append("cordon_due")
        lines += map(_evicting, step.evict)
        for name in step.retire:
            lines += _removing(name, removing[name])
        lingering += step.retire
        yield ""
        if step.cordon:
            yield f"due+=({' '.join(map(quoted, step.cordon))})"
        yield f"if step {number} {message(titles[number - 1])}; then\n{_block(lines)}\nfi"
    if plan.steps:
        yield "\nsay 'The plan is done.'"


def _adding(step: Step, instructions: dict[str, Instruction]) -> Iterator[str]:
    for addition in step.add:
        kind = f"{quoted(addition.instance_type)} {quoted(addition.zone)}"
        yield f"note_nodes {kind}"
        yield f"say {message(instructions[addition.name].text)}"
        yield from instructions[addition.name].commands
        yield f"await 'the new node' has_joined {kind}"
    for addition in step.add:
        yield from instructions[addition.name].afterwards


def _evicting(eviction: Eviction) -> str:
    names = " ".join(map(quoted, (eviction.namespace, eviction.name, eviction.node)))
    remark = (
        " # a short outage: the last Ready pod of a workload or a Service"
        if eviction.outage
        else ""
    )
    remark += " # protected: a critical or system pod" * eviction.protected
    return f"evict {names}{remark}"


def _removing(name: str, instruction: Instruction) -> Iterator[str]:
    yield f"if is_drained {quoted(name)}; then"
    yield _block(
        [f"hand_over {quoted(name)}", f"say {message(instruction.text)}", *instruction.commands]
    )
    yield "fi"


def _on_one_line(commands: Iterable[str]) -> Iterator[str]:
    return (command.replace("\\\n  ", "") for command in commands)


def _block(lines: Iterable[str]) -> str:
    return indent("\n".join(lines), "  ")
