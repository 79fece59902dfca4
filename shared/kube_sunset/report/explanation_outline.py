"""What the table says for `explain`."""

from collections.abc import Iterator

from kube_sunset.model.explanation import Explanation, PodExplanation
from kube_sunset.model.units import amount_text, counted
from kube_sunset.report.outline import Block, Entry, Heading, Limit, Line
from kube_sunset.report.plan_outline import blocker_outline, node_entry

_PODS = 30


def explanation_outline(explanation: Explanation, limit: Limit) -> Iterator[Block]:
    everything = Limit(wide=True)
    yield Line(explanation.summary, strong=True)
    if explanation.node:
        yield Heading("Node")
        yield node_entry(explanation.node, everything)
    if explanation.pods:
        yield Heading("Pod" if len(explanation.pods) == 1 else "Pods")
        yield from map(_pod_entry, limit.first(explanation.pods, _PODS))
        yield from map(Line, limit.rest(explanation.pods, _PODS, "pod"))
    yield from blocker_outline(explanation.blockers, everything)


def _pod_entry(pod: PodExplanation) -> Entry:
    facts = [f"{name} {amount_text(name, amount)}" for name, amount in pod.requests.items()]
    if pod.workload:
        facts.insert(0, f"{pod.workload.kind} {pod.workload.name}")
    details = [pod.summary, *(f"{reason.code}: {reason.message}" for reason in pod.reasons)]
    if (placement := pod.placement) and not placement.fits:
        details += [
            f"{rule} excluded {count:,} of {counted(placement.nodes, 'node')}."
            for rule, count in placement.excluded.items()
        ]
        if placement.nearest_miss:
            details.append(f"Nearest miss: {placement.nearest_miss}")
    return Entry(f"{pod.pod} ({', '.join(facts) or 'no requests'})", details)
