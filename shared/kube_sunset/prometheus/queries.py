"""The PromQL, over the series of kube-state-metrics and cAdvisor.

The server joins pods to their workloads, so a reply has a series for each workload and not for
each pod. Every selector is reduced with `max by` before any sum, as a target may be scraped twice.
Each looks at its own window only, so that nothing is carried over a gap or missed between steps.
"""

from dataclasses import dataclass

from kube_sunset.model.history import NAMED_KINDS, NODES_KEPT

OWNER = "kube_pod_owner"
PHASE = "kube_pod_status_phase"
REPLICA_SET_OWNER = "kube_replicaset_owner"
JOB_OWNER = "kube_job_owner"
REQUESTS = "kube_pod_container_resource_requests"
CPU_USED = "container_cpu_usage_seconds_total"
MEMORY_USED = "container_memory_working_set_bytes"
PERIODS = "container_cpu_cfs_periods_total"
RESTARTS = "kube_pod_container_status_restarts_total"
START_TIME = "kube_pod_start_time"
CLUSTER_LABELS = (
    "cluster,cluster_id,cluster_name,k8s_cluster,k8s_cluster_name,kubernetes_cluster,eks_cluster"
)
_ROW = "namespace,owner_kind,owner_name"
_POD = "namespace,pod"
_CONTAINER = "namespace,pod,container"
# A row with no container is the pod's total, and POD is its sandbox.
_REAL = 'container!="",container!="POD"'
_SPECS = {
    "Deployment": "kube_deployment_spec_replicas",
    "StatefulSet": "kube_statefulset_replicas",
}


def _set(vector: str, label: str, value: str, source: str = "", pattern: str = ".*") -> str:
    return f'label_replace({vector},"{label}","{value}","{source or label}","{pattern}")'


@dataclass(frozen=True)
class Queries:
    selector: str
    seconds: int
    missing: frozenset[str] = frozenset()

    def _select(self, metric: str, matchers: str) -> str:
        return f"{metric}{{{','.join(filter(None, (matchers, self.selector)))}}}"

    @property
    def _span(self) -> str:
        """Prometheus 2 includes both ends of a range, and would count a sample in two steps."""
        return f"{self.seconds * 1000 - 1}ms"

    def window(self, metric: str, matchers: str = "") -> str:
        return f"{self._select(metric, matchers)}[{self._span}]"

    def highest(self, metric: str, by: str, matchers: str = "") -> str:
        return f"max by({by})(max_over_time({self.window(metric, matchers)}))"

    def count(self, metric: str, by: str = "") -> str:
        return f"count by({by})(last_over_time({self.window(metric)}))"

    def clusters(self) -> str:
        """Whatever their labels, two clusters were not created in the same second."""
        created = self.window("kube_namespace_created", 'namespace="kube-system"')
        return f'count(count_values("created",last_over_time({created})))'

    def _owners(self, metric: str, of: str, matchers: str) -> str:
        """`topk` keeps one owner for an object that changed hands, which would fail a join."""
        found = self.highest(metric, f"{_ROW},{of}", f'owner_is_controller!="false",{matchers}')
        return f"topk by(namespace,{of})(1,{found})"

    def _through(self, kind: str, metric: str, label: str, matchers: str) -> str:
        pods = self._owners(OWNER, "pod", f'owner_kind="{kind}"')
        pods = f"max by({_POD},{label})({_set(pods, label, '$1', 'owner_name', '(.*)')})"
        above = self._owners(metric, label, matchers)
        return f"{pods}*on(namespace,{label})group_left(owner_kind,owner_name){above}"

    def pods(self) -> str:
        """1 for each unfinished pod, with the labels of its row. This mirrors `workload_key`."""
        # Without their owners, a Deployment's pods would count twice.
        unowned = REPLICA_SET_OWNER in self.missing
        named = "|".join(kind for kind in NAMED_KINDS if not (unowned and kind == "ReplicaSet"))
        others = self._owners(OWNER, "pod", f'owner_kind!~"{"|".join(NAMED_KINDS)}"')
        bare = _set(self.highest(OWNER, _POD, 'owner_is_controller="false"'), "owner_kind", "Pod")
        choices = (
            self._through("ReplicaSet", REPLICA_SET_OWNER, "replicaset", 'owner_kind!~"|<none>"'),
            self._through("Job", JOB_OWNER, "job_name", 'owner_kind="CronJob"'),
            self._owners(OWNER, "pod", f'owner_kind=~"{named}"'),
            _set(_set(others, "owner_name", ""), "owner_kind", "Pod", pattern="|<none>"),
            bare,
        )
        owned = f"max by({_ROW},pod)({f' or on({_POD})'.join(f'({c})' for c in choices)})"
        if PHASE in self.missing:
            return owned
        active = self.highest(PHASE, _POD, 'phase=~"Pending|Running"')
        return f"({owned} and on({_POD})({active}==1))"

    def by_row(self, operation: str, vector: str, by: str) -> str:
        joined = f"({vector})*on({_POD})group_left(owner_kind,owner_name){self.pods()}"
        return f"{operation} by({_ROW},{by})({joined})"

    def replicas(self) -> str:
        """Pods are counted by the minute, so that those that follow one another do not add up."""
        choices = []
        for kind, metric in _SPECS.items():
            spec = self.highest(metric, f"namespace,{kind.lower()}")
            spec = _set(_set(spec, "owner_name", "$1", kind.lower(), "(.*)"), "owner_kind", kind)
            choices.append(f"max by({_ROW})({spec})")
        pods = Queries(self.selector, 60, self.missing).pods()
        return " or ".join([*choices, f"max_over_time(count by({_ROW})({pods})[{self._span}:60s])"])

    def sizes(self, which: str) -> str:
        """The `requests` or `limits` of the containers that run, native sidecars included."""
        by = f"{_CONTAINER},resource"
        sidecars = self.highest(
            "kube_pod_init_container_info", _CONTAINER, 'restart_policy="Always"'
        )
        init = self.highest(f"kube_pod_init_container_resource_{which}", by)
        main = self.highest(f"kube_pod_container_resource_{which}", by)
        return f"{main} or ({init} and on({_CONTAINER}){sidecars})"

    def pod_requests(self, *, named: bool) -> str:
        by = f"{_POD},resource"
        running = _set(f"sum by({by})({self.sizes('requests')})", "part", "running")
        starting = self.highest("kube_pod_init_container_resource_requests", by)
        rows = self.by_row(
            "max" if named else "avg", f"max by({by})({running} or {starting})", "resource"
        )
        if named:
            return rows
        # Only a row with no name matches the same labels without one.
        return f"{rows} and on({_ROW})count by(namespace,owner_kind)({self.pods()})"

    def nodes_of_rows(self) -> str:
        placed = self.highest("kube_pod_info", f"{_POD},node", 'node!=""')
        return f"topk by({_ROW})({NODES_KEPT},{self.by_row('max', placed, 'node')})"

    def images(self) -> str:
        by = f"{_CONTAINER},image"
        stated = self.highest("kube_pod_container_info", by)
        seen = self.highest(MEMORY_USED, by, _REAL)
        return self.by_row("count", f"{stated} or on({_CONTAINER}){seen}", "container,image")

    def _rate(self, metric: str) -> str:
        """A rate needs two samples, so a slow scrape needs the wider window."""
        counter = self._select(metric, _REAL)
        rates = (f"max by({_CONTAINER})(rate({counter}[{n * self.seconds}s]))" for n in (1, 3))
        return f"({' or '.join(rates)})"

    def pod_usage(self) -> tuple[str, str]:
        """Each pod's mean millicores and bytes."""
        memory = f"max by({_CONTAINER})(avg_over_time({self.window(MEMORY_USED, _REAL)}))"
        return f"1000*sum by({_POD}){self._rate(CPU_USED)}", f"sum by({_POD})({memory})"

    def usage(self) -> dict[str, str]:
        """By the names of `Usage`."""
        cpu = f"1000*{self._rate(CPU_USED)}"
        throttled = self._rate("container_cpu_cfs_throttled_periods_total")
        periods = self._rate(PERIODS)
        count = self.highest(RESTARTS, _CONTAINER)
        before = (
            f"max by({_CONTAINER})(max_over_time({self.window(RESTARTS)} offset {self.seconds}s))"
        )
        # A pod that is new in this step has no count before it.
        started = self.highest(START_TIME, _POD)
        new = f"({started}>time()-{self.seconds})"
        restarts = f"(clamp_min({count}-{before},0) or ({count} and on({_POD}){new}) or 0*{count})"
        killed = self.highest(
            "kube_pod_container_status_last_terminated_reason", _CONTAINER, 'reason="OOMKilled"'
        )
        memory = self.highest(MEMORY_USED, _CONTAINER, _REAL)
        starts = f"({memory}>=bool 0)*on({_POD})group_left()({started}>bool time()-{self.seconds})"
        series = {
            "cpu_total": (CPU_USED, "sum", cpu),
            "cpu_max": (CPU_USED, "max", cpu),
            "memory_max": (MEMORY_USED, "max", memory),
            "throttled_percent": (PERIODS, "max", f"100*{throttled}/({periods}>0)"),
            "measured": (CPU_USED, "count", cpu),
            "restarts": (RESTARTS, "sum", restarts),
            "memory_kills": (RESTARTS, "sum", f"{restarts}*{killed} or 0*{count}"),
            "pod_starts": (START_TIME, "sum", starts),
        }
        return {
            name: self.by_row(operation, vector, "container")
            for name, (metric, operation, vector) in series.items()
            if metric not in self.missing
        }
