"""Rules on what a pod's annotations ask of Cluster Autoscaler and Karpenter."""

from collections.abc import Iterator

from kube_sunset.drain.cohorts import SAFE_TO_EVICT, Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.model.drain import Finding
from kube_sunset.model.protection import protection
from kube_sunset.model.reasons import Code


def on_completion(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    yield Finding(
        Code.ON_COMPLETION, f"is annotated {SAFE_TO_EVICT}=on-completion, and has not finished"
    )


def not_safe_to_evict(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    if cohort.pod.annotations.get(SAFE_TO_EVICT) == "false":
        yield Finding(Code.NOT_SAFE, f"is annotated {SAFE_TO_EVICT}=false")


def do_not_disrupt(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    pod = cohort.pod
    if not pod.deleted and (found := protection(pod.annotations, pod.started, facts.now)):
        code = Code.PROTECTED if found.until else Code.DO_NOT_DISRUPT
        yield Finding(code, found.text, until=found.until)
