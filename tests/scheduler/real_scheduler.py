"""Shows kube-scheduler one pod at a time, and reads its working from its log."""

import re
from collections import defaultdict
from dataclasses import dataclass

from tests.support.api import url_of, wait

_LINE = re.compile(r'\] "(?P<message>[^"]+)" (?P<fields>.*)')
_FIELD = re.compile(r'(\w+)="?([^" ]*)')
# The first comes before volumes are provisioned, which never happens here.
_CHOSEN = ("AssumePodVolumes", "Attempting to bind pod to node")
_REFUSED = "Unable to schedule pod; no fit; waiting"


@dataclass
class Decision:
    node: str | None
    # Weighted scores by node and plugin. A lone feasible node is not scored.
    scores: dict[str, dict[str, int]]

    @property
    def feasible(self):
        return set(self.scores) or {self.node} - {None}


class RealScheduler:
    def __init__(self, plane):
        self._plane = plane
        self._log = plane.start_scheduler("--vmodule=schedule_one=10,binder=4,default_binder=4")

    def schedule(self, pod):
        """Create a pod. It stays where it is put, and is deleted if it has no place."""
        start = self._log.stat().st_size
        self._plane.load([pod])
        key = "{namespace}/{name}".format(**pod["metadata"])
        if not (decision := wait(lambda: self._decision(key, start), 60)):
            raise RuntimeError(f"no decision on {key}:\n{self._log.read_text()[-2000:]}")
        if decision.node is None:
            self._plane.must("DELETE", url_of(pod))
        return decision

    def _decision(self, key, start):
        scores = defaultdict(dict)
        written = self._log.read_bytes()[start:].decode().rpartition("\n")[0]
        for line in _LINE.finditer(written):
            fields = dict(_FIELD.findall(line["fields"]))
            if fields.get("pod") != key:
                continue
            if line["message"] == "Plugin scored node for pod":
                scores[fields["node"]][fields["plugin"]] = int(fields["score"])
            elif line["message"] in _CHOSEN:
                return Decision(fields["node"], scores)
            elif line["message"] == _REFUSED:
                return Decision(None, {})
        return None
