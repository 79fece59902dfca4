"""An evicted pod counts as a failure of its Job, whatever its restartPolicy.

After `pkg/controller/job` of Kubernetes 1.34. A pod that is marked safe to evict may be lost.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kube_sunset.drain.allowances import Allowance
from kube_sunset.drain.cohorts import Cohort, Fate
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.rules.controllers import controller_ref
from kube_sunset.model.drain import Finding
from kube_sunset.model.reasons import Code, ObjectRef
from kube_sunset.model.units import counted
from kube_sunset.model.workloads import JobRetries

DEFAULT_BACKOFF_LIMIT = 6
_INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"


def no_successor(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    job = cohort.controller
    if job is None or (retries := job.retries) is None or cohort.pod.deleted:
        return
    ref = controller_ref(job)
    if retries.stopping:
        yield Finding(Code.SHUTTING_DOWN, f"is being stopped: {ref} is suspended or has ended", ref)
    elif fault := _fault(retries, cohort.pod.annotations.get(_INDEX_FAILURES, "0")):
        yield Finding(Code.JOB_FAILS, f"must finish first: {ref} {fault}", ref)


def _fault(retries: JobRetries, index_failures: str) -> str | None:
    if retries.makes_no_pods:
        return "has no `completions`, and makes no new pod now that one has succeeded"
    if retries.on_eviction in ("FailJob", "FailIndex"):
        return f"has a podFailurePolicy that answers an eviction with {retries.on_eviction}"
    limit = retries.backoff_limit_per_index
    if retries.on_eviction == "Ignore" or limit is None:
        return None
    if index_failures.isdecimal() and len(index_failures) < 10 and int(index_failures) < limit:
        return None
    return f"has no retry left for its index (backoffLimitPerIndex is {limit})"


def retries_left(leaving: Iterable[Cohort]) -> Iterator[Allowance]:
    jobs: dict[tuple[ObjectRef, int, int], list[Cohort]] = defaultdict(list)
    for cohort in leaving:
        job = cohort.controller
        if job is None or (retries := job.retries) is None or cohort.pod.deleted:
            continue
        limit = retries.backoff_limit
        if limit is None and retries.backoff_limit_per_index is None:
            limit = DEFAULT_BACKOFF_LIMIT
        if limit is not None and retries.on_eviction == "Count" and not retries.stopping:
            jobs[controller_ref(job), limit, retries.failed].append(cohort)
    for (ref, limit, failed), cohorts in jobs.items():
        if all(each.fate is Fate.VOUCHED_FOR for each in cohorts):
            continue
        pods, left = [pod for each in cohorts for pod in each.pods], max(limit - failed, 0)
        room = f"can lose only {left} of its {counted(len(pods), 'pod')}" if left else "would fail"
        text = (
            f"must finish first: an eviction counts as a failure, and {ref} {room} (backoffLimit "
            f"{limit}, {failed} failed). A podFailurePolicy can ignore DisruptionTarget"
        )
        yield Allowance(left, [(pod, 1) for pod in pods], Finding(Code.JOB_FAILS, text, ref))
