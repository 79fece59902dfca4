"""One run's files in the bucket, which are enough to make its plan again offline."""

import shlex
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kube_sunset.aws.bucket import Bucket
from kube_sunset.model.advice import Advice
from kube_sunset.model.frozen import Document
from kube_sunset.model.memory import Memory
from kube_sunset.model.messages import StoredObject, WatchedCluster
from kube_sunset.model.plan import Plan
from kube_sunset.model.policy.history import HistorySettings
from kube_sunset.model.situation import Situation
from kube_sunset.planner.groups import upgraded
from kube_sunset.report.html import render_html
from kube_sunset.report.messages.compose import Origin, Pointers
from kube_sunset.service.config_file import policy_toml
from kube_sunset.service.history_file import history_bytes

SNAPSHOT = "snapshot.json.gz"
PLAN = "plan.json"
RIGHTSIZING = "rightsizing.json"
EXPANSION = "expansion.json"
GROUPS, GROUPS_PAGE = "groups.json", "groups.html"
_HISTORY = "history.zip"
_REPORT = "report.html"
_INPUT_FLAGS = {
    "--snapshot": SNAPSHOT,
    "--config": "config.toml",
    "--catalog": "catalog.json",
    "--cloud-facts": "cloud.json",
    "--state": "state.json",
}


@dataclass(frozen=True)
class Run:
    bucket: Bucket
    cluster: WatchedCluster
    # Sorts by time. The plan of this run has it as its advice ID.
    id: str

    @classmethod
    def starting(cls, bucket: Bucket, cluster: WatchedCluster, moment: datetime) -> "Run":
        return cls(bucket, cluster, f"{moment:%Y%m%dT%H%M%S}.{moment.microsecond // 1000:03}Z")

    def key(self, name: str) -> str:
        return f"runs/{self.cluster}/{self.id}/{name}"

    def origin(self, name: str, now: datetime) -> Origin:
        return Origin(self.cluster, self.id, now, self.stored(name))

    @property
    def report_link(self) -> str:
        return self.bucket.console_link(self.key(_REPORT))

    def pointers(self, reproduce: str) -> Pointers:
        folder = shlex.quote(self.id)
        return Pointers(
            report=self.stored(_REPORT),
            report_link=self.report_link,
            download=f"aws s3 cp --recursive {shlex.quote(self.bucket.uri(self.key('')))} "
            f"{folder} && cd {folder}",
            reproduce=reproduce,
        )

    def store_inputs(self, situation: Situation, snapshot: Path) -> None:
        """Comes before the search, so that a search that fails can be repeated too."""
        with snapshot.open("rb") as file:
            self.bucket.put(self.key(SNAPSHOT), file)
        if situation.history:
            self.bucket.put(self.key(_HISTORY), history_bytes(situation.history))
        # The run is repeated from its files, with no network.
        offline = situation.policy.model_copy(update={"history": HistorySettings()})
        texts = {
            "--config": policy_toml(offline),
            "--catalog": situation.catalog.model_dump_json(),
            "--cloud-facts": situation.cloud.model_dump_json(),
            "--state": (situation.memory or Memory()).model_dump_json(),
        }
        for flag, text in texts.items():
            self.store_text(_INPUT_FLAGS[flag], text)

    def store_results(self, situation: Situation, advice: Advice) -> None:
        self.store_plan(advice.plan)
        self.store("nodes.json", advice.node_table)
        self.store(RIGHTSIZING, advice.rightsizing)
        self.store(EXPANSION, advice.expansion)
        self.store_text("reproduce.txt", plan_command(situation, advice.plan) + "\n")

    def store_plan(self, plan: Plan) -> None:
        self.store(PLAN, plan)
        self.store_text(_REPORT, render_html(plan))

    def store(self, name: str, document: Document) -> None:
        self.store_text(name, document.model_dump_json())

    def read_plan(self) -> Plan | None:
        """Return None once the bucket's lifecycle rule has removed it."""
        stored = self.bucket.get(self.key(PLAN))
        return upgraded(Plan.model_validate_json(stored)) if stored else None

    def store_text(self, name: str, text: str) -> None:
        self.bucket.put(self.key(name), text.encode())

    def stored(self, name: str) -> StoredObject:
        return StoredObject(bucket=self.bucket.name, key=self.key(name))


def plan_command(situation: Situation, plan: Plan) -> str:
    flags = _INPUT_FLAGS | {"--now": f"{situation.now:%Y-%m-%dT%H:%M:%SZ}"}
    if situation.history:
        flags["--history"] = _HISTORY
    flags["--seed"] = str(situation.seed)
    if plan.search.cut_short:
        flags["--work-limit"] = str(plan.search.work_done)
    return shlex.join(["kube-sunset", "plan", *(word for pair in flags.items() for word in pair)])
