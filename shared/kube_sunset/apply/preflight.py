"""What is checked before the first change, so that a run does not fail half-way."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import islice
from statistics import median

from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.kube import events
from kube_sunset.kube.actions import DeniedError, Right
from kube_sunset.model.plan import Step
from kube_sunset.model.pod import Pod
from kube_sunset.model.units import counted, listed

_DRY_RUNS, _NODES_TIMED, _NAMED = 20, 5, 10
# Guesses at how long a pod takes to end, one to start where none shows it, and a node to join.
_POD_END, _POD_START, _NODE_START = (timedelta(seconds=each) for each in (5, 30, 180))
# A longer time to become Ready is that of a pod which was Ready before, and lapsed.
_LONGEST_START = timedelta(minutes=10)


def refuse_for(faults: Sequence[str]) -> None:
    if faults:
        raise StoppedError(f"nothing was changed, because {'; and '.join(faults)}")


def node_faults(session: Session, names: Collection[str], *, deleting: bool) -> list[str]:
    """A role may name the nodes that it covers."""
    may, verbs = session.actions.may, ("get", "patch", *["delete"] * deleting)
    if not may(Right("create", "events", events.NAMESPACE)):
        session.say(f"No Events are written: you may not create events in {events.NAMESPACE}.")
    return _lacking(
        Right(verb, "nodes")
        for verb in verbs
        if not may(Right(verb, "nodes"))
        and not all(may(Right(verb, "nodes", name=n)) for n in names)
    )


def eviction_faults(session: Session, pods: Sequence[Pod]) -> list[str]:
    """Check the rights for all these pods, and have the server try the first without effect."""
    may, namespaces = session.actions.may, sorted({pod.namespace for pod in pods})
    rights = [Right("create", "pods/eviction", each) for each in namespaces]
    everywhere = not rights or may(Right("create", "pods/eviction"))
    if faults := _lacking(right for right in rights if not (everywhere or may(right))):
        return faults
    return [*islice(_denials(session, pods[:_DRY_RUNS]), 1)]


def _lacking(rights: Iterable[Right]) -> list[str]:
    names = [*map(str, rights)]
    return [f"you may not {listed(names, _NAMED)}"] if names else []


def _denials(session: Session, pods: Sequence[Pod]) -> Iterator[str]:
    """A budget's refusal is no fault here: the run waits for it, or skips the node."""
    for pod in pods:
        try:
            session.actions.evict(pod.namespace, pod.name, pod.uid, dry_run=True)
        except DeniedError as error:
            yield f"in a dry run, {error}"


def forecast(session: Session, steps: Sequence[Step], reading: timedelta, *, singly: bool) -> str:
    """Say how long the steps may take, going by how long the pods to move took to start."""
    nodes = [*dict.fromkeys(each.node for step in steps for each in step.evict)][:_NODES_TIMED]
    pods = (pod for name in nodes for pod in session.actions.pods_on(name))
    known = [p.start_up for p in pods if p.start_up is not None and not p.dies_with_node]
    seconds = [each.total_seconds() for each in known if timedelta() <= each < _LONGEST_START]
    start = timedelta(seconds=median(seconds)) if seconds else _POD_START
    batches = sum(len(s.evict) if singly else len({e.batch for e in s.evict}) for s in steps)
    adding = sum(bool(step.add) for step in steps)
    total = batches * (start + _POD_END) + adding * _NODE_START
    total += reading * (len(steps) if singly else batches)
    basis = [f"a pod starts in {start.total_seconds():.0f} s"] * bool(batches)
    basis += [f"new nodes join in {roughly(_NODE_START)}"] * bool(adding)
    condition = f", if {' and '.join(basis)}" if basis else ""
    return f"It is likely to take {roughly(total)}{condition}."


def roughly(duration: timedelta) -> str:
    minutes = math.ceil(duration.total_seconds() / 60)
    if minutes < 120:
        return f"about {counted(minutes, 'minute')}" if minutes > 1 else "a minute or less"
    return f"about {counted(round(minutes / 60), 'hour')}"
