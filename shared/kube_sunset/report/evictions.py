"""What the table says for `evictions`."""

from collections.abc import Iterator

from kube_sunset.model.evictions import Evictions, Move
from kube_sunset.model.units import counted
from kube_sunset.report.outline import Block, Bullets, Entry, Heading, Limit, Line

_BATCHES, _NODES, _PODS = 20, 20, 15
_SOURCES = {
    "history": "Usage is that of each pod in the history.",
    "metrics-api": "Usage is from metrics.k8s.io.",
    "workload-history": "Usage is that of each workload in the history.",
    "requests": "No usage is known, so this goes by conditions and requests.",
}


def headline(advice: Evictions) -> str:
    if moves := advice.moves:
        nodes, batches = len({move.node for move in moves}), len(advice.batches)
        return (
            f"Move {counted(len(moves), 'pod')} off {counted(nodes, 'node')}, "
            f"in {batches:,} batch{'es' * (batches > 1)}."
        )
    if hot := len({each.node for each in advice.pressure}):
        return f"No pod to move now, despite {counted(hot, 'hot node')}."
    return "No pod needs to move." if not advice.passed_over else "No pod can be moved."


def destination(move: Move) -> str:
    if move.to is None:
        return "no node for now: it will be Pending"
    if move.places == 1:
        return move.to
    named = move.may_land_on[:3]
    rest = f" or {move.places - len(named):,} more" * (move.places > len(named))
    return f"{' or '.join(named)}{rest}, as the scheduler happens to choose"


def move_title(move: Move) -> str:
    return f"{move.key} ({move.scope}): from {move.node} to {destination(move)}"


def remarks(move: Move) -> list[str]:
    marks = [
        "It is protected, so it goes last." * move.protected,
        "It is the only Ready pod of its workload: expect a short outage." * move.outage,
        "This overrides the last run's advice for it." * (move.status == "overridden"),
    ]
    return [move.reason, *filter(None, marks)]


def evictions_outline(advice: Evictions, limit: Limit) -> Iterator[Block]:
    yield Line(headline(advice), strong=True)
    yield Line(_SOURCES[advice.usage])
    if advice.batches:
        due = "its first batch. Each batch waits until the last one's successors are Ready"
        if any(advice.released):
            due = "its first batch together with all that are released now"
        yield Line(
            "Nothing has been changed. Save this with -o json, and `kube-sunset apply` carries out "
            f"{due}."
        )
    if advice.awaited:
        yield Line(f"The next batch waits for {limit.names(advice.awaited, 3)} to be Ready.")
    if advice.uncordon:
        yield Line(
            f"Uncordon {limit.names(advice.uncordon, _NODES)}, if that cordon was set for earlier "
            "advice and the node is to stay."
        )
    if advice.cordons:
        yield Heading("Cordon first")
        lines = [f"{each.node}: {each.reason} {each.lift}" for each in advice.cordons]
        yield Bullets(limit.lines(lines, _NODES, "node"))
    for position, batch in enumerate(limit.first(advice.batches, _BATCHES)):
        yield Heading(f"Batch {position + 1}{', released now' * (position in advice.released)}")
        for move in batch:
            yield Entry(move_title(move), remarks(move))
    later = [move for batch in advice.batches[_BATCHES:] for move in batch]
    yield from map(Line, limit.rest(later, 0, "pod"))
    if advice.withdrawn:
        yield Heading("Withdrawn")
        lines = [f"{each.key} ({each.scope}): {each.reason}" for each in advice.withdrawn]
        yield Bullets(limit.lines(lines, _PODS, "pod"))
    if advice.pressure:
        yield Heading("Hot nodes")
        for hot in limit.first(advice.pressure, _NODES):
            after = [f"That leaves {hot.share_after:.0%}."] * (hot.outcome == "relieved")
            yield Entry(" ".join([hot.message, *after]), hot.remedies)
        yield from map(Line, limit.rest(advice.pressure, _NODES, "node"))
    if advice.passed_over:
        yield Heading("Passed over")
        pods: dict[str, list[str]] = {}
        for passed in sorted(advice.passed_over, key=lambda each: not each.protected):
            pods.setdefault(passed.reason, []).append(passed.key)
        lines = [f"{limit.names(keys, 3)}: {reason}" for reason, keys in pods.items()]
        yield Bullets(limit.lines(lines, _PODS, "reason"))
