"""Replaces the names in a stripped snapshot, so that it plans as before and can be shared.

Every text is replaced unless it is listed here as public. Aliases sort as the names did, because
the seeded search depends on that order.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import msgspec
from msgspec import structs

from kube_sunset.kube.objects.autoscaling import STATUS_NAME
from kube_sunset.kube.stripped import SnapshotWriter, read_provenance, written_objects
from kube_sunset.model import node
from kube_sunset.model.admission import OF_STORAGE_CLASS
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.history import History, PastWorkload, RequestPeriod
from kube_sunset.model.policy.software import OPERATORS, SCRATCH, image_name, matching
from kube_sunset.model.scalers import NAME_LABEL, is_cluster_autoscaler

_PUBLIC_FIELDS = frozenset(
    {
        *("accessModes", "changeRequirement", "controlledValues", "effect", "kind", "medium"),
        *("kubeletVersion", "maxUnavailable", "minAvailable", "mode", "nodeAffinityPolicy"),
        *("nodeTaintsPolicy", "operator", "osImage", "phase", "preemptionPolicy", "protocol"),
        *("reason", "resourceVersion", "restartPolicy", "status", "type", "updateMode"),
        *("unhealthyPodEvictionPolicy", "volumeBindingMode", "volumeMode", "whenUnsatisfiable"),
        *("creationTimestamp", "deletionTimestamp", "finishedAt", "lastTransitionTime"),
        *("consolidateAfter", "consolidationPolicy", "duration", "nodes", "reasons", "schedule"),
        *("startedAt", "startTime", "timestamp", "capacity", "maximumVolumeSize"),
        *("action", "scopes", "scopeName", "podManagementPolicy", "concurrencyPolicy", "timeZone"),
        *("maxSurge", "averageValue", "targetAverageValue", "tolerance", "metricType", "updated"),
        *("heap", "managedBy", "instanceType", "zone"),
    }
)
_LABEL_MAPS = ("labels", "matchLabels", "nodeSelector", "selector")
_KEY_FIELDS = (
    *("topologyKey", "matchLabelKeys", "mismatchLabelKeys", "controlledResources", "resources"),
    *("attacher", "driver", "provisioner"),
)
_QUANTITY_MAPS = (
    *("allocatable", "allocatedResources", "capacity", "default", "limits", "lowerBound", "max"),
    "resources",
    *("maxAllowed", "min", "minAllowed", "overhead", "requests", "target", "upperBound"),
    *("defaultRequest", "maxLimitRequestRatio", "usage"),
)
# What the table of known software goes by stays, so that it applies as before.
_KNOWN_CONTAINERS = [pattern for each in SCRATCH for pattern in each.containers]
_KNOWN_VOLUMES = [pattern for each in SCRATCH for pattern in each.volumes]
_KNOWN_GROUPS = {each.group for each in OPERATORS if each.group}
_KNOWN_LABELS = {label for each in OPERATORS for label in each.labels.items()}
_KNOWN_KEYS = {key for key, _ in _KNOWN_LABELS}
_QUOTA_KEY = re.compile(
    rf"(?:(.+)({re.escape(OF_STORAGE_CLASS)}))?(requests\.|limits\.|count/)?(.*)", re.DOTALL
)
_PUBLIC_NAMES = frozenset(
    {"", "*", "0.0.0.0", "kube-system", "default-scheduler", STATUS_NAME}
    | {"system-cluster-critical", "system-node-critical"}
)
_PUBLIC_KEY = re.compile(
    r"(?!node-(?:role|restriction)\.)(?:[a-z0-9-]+\.)*"
    r"(?:kubernetes\.io|k8s\.io|amazonaws\.com|aws\.com|k8s\.aws|karpenter\.sh|kubewharf\.io"
    r"|nvidia\.com|amd\.com|habana\.ai|microsoft\.com|cilium\.io|eksctl\.io"
    r"|aws\.amazon\.com|aws-node-termination-handler|keda\.sh)(?:/[\w.-]+)?"
    r"|node-role\.kubernetes\.io/(?:control-plane|master)"
    r"|cpu|memory|nodes|pods|count|storage|ephemeral-storage|(?:hugepages|attachable-volumes)-[\w-]+"
    r"|persistentvolumeclaims"
    r"|metadata\.name|pod-template-hash|controller-revision-hash|vpaObservedContainers"
    r"|CriticalAddonsOnly|ToBeDeletedByClusterAutoscaler|DeletionCandidateOfClusterAutoscaler|"
)
# Public keys whose values describe a machine, and name nothing of the user's.
_MACHINE_KEY = re.compile(
    r".*/(?:zone|zone-id|region|arch|os|windows-build|capacityType|capacity-type|compute-type"
    r"|accelerator|instance-(?!id).*|gpu\..*)"
)
# Grouping and the model of a new node tell by these endings what a label or taint belongs to.
_KEY_ENDING = re.compile(
    r"[/.-](?:hostname|zone|zone-id|eniConfig|subnet-id|instance-id|instance-type|node"
    r"|nodegroup|nodegroup-name|instancegroup|agent-not-ready)$"
)
_PUBLIC_PAIRS = ((node.MANAGED_GROUP, "unschedulable"), (NAME_LABEL, "karpenter"))
_PUBLIC_ANNOTATION = re.compile(
    r"true|false|on-completion|api|file|http|[a-z]+_cores|(?:[\d.]+[nuµm]?[smh])+"
)
_LIST_ANNOTATIONS = ("safe-to-evict-local-volumes", "vpaObservedContainers")
_PUBLIC_API = re.compile(
    r"(?:(?:apps|autoscaling|batch|policy|karpenter\.sh|keda\.sh|[a-z.]+\.k8s\.io)/)?v\d\w*|"
)
_INSTANCE = re.compile(r"(aws:///[a-z0-9-]*/)?(i-[0-9a-z]+)")


def anonymize(
    stripped: BinaryIO,
    output: BinaryIO,
    keep_annotations: Collection[str] = (),
    history: History | None = None,
) -> History | None:
    """Copy a snapshot that a SnapshotWriter wrote, and which can be read more than once.

    Return `history` with the same aliases.
    """
    masker = _Masker(frozenset(keep_annotations))
    for item in _objects(stripped):
        masker.study(item)
    if history:
        masker.masked_history(history)
    masker.choose_aliases()
    writer = SnapshotWriter(output)
    for item in _objects(stripped):
        writer.write(masker.masked(item))
    provenance = read_provenance(stripped)
    writer.finish(
        provenance.listed,
        provenance.forbidden,
        all_namespaces=provenance.all_namespaces,
        partial=provenance.partial,
    )
    return masker.masked_history(history) if history else None


def _objects(stripped: BinaryIO) -> Iterator[dict[str, Any]]:
    return map(msgspec.json.decode, written_objects(stripped))


def _keep_autoscaler_image(pod: dict[str, Any], masked: dict[str, Any]) -> None:
    labels = pod.get("metadata", {}).get("labels", {})
    for given, alias in zip(pod["spec"]["containers"], masked["spec"]["containers"], strict=True):
        if is_cluster_autoscaler(labels, given.get("name", ""), given.get("image", "")):
            alias["image"] = "cluster-autoscaler:1"


class _Masker:
    """Walks the objects twice: to collect every private text, and then to replace it."""

    def __init__(self, kept_annotations: frozenset[str]) -> None:
        self._kept_annotations = kept_annotations
        self._aliases: dict[str, str] = {}
        self._numeric_keys: set[str] = set()
        self._machine_values: set[str] = set()
        self._ephemeral_claims: dict[str, tuple[str, str]] = {}
        self._claim_templates: dict[str, tuple[str, str]] = {}

    def study(self, item: dict[str, Any]) -> None:
        self.masked(item)
        metadata = item["metadata"]
        if item["kind"] == "Node":
            labels = metadata.get("labels", {})
            self._machine_values |= {labels.get(key, "") for key in (node.ZONE, node.INSTANCE_TYPE)}
        if item["kind"] == "Pod":
            for volume in item["spec"].get("volumes", ()):
                if "ephemeral" in volume:
                    names = metadata["name"], volume.get("name", "")
                    self._ephemeral_claims["-".join(names)] = names
        for claim in item.get("spec", {}).get("volumeClaimTemplates", ()):
            names = claim.get("metadata", {}).get("name", ""), metadata["name"]
            self._claim_templates["-".join(names)] = names

    def choose_aliases(self) -> None:
        """The prefixes sort around the two names that rules read: `fargate…` and `kube-system`."""
        width = len(str(len(self._aliases)))
        for number, text in enumerate(sorted(self._aliases)):
            prefix = "anon" if text < "fargate" else "hidden" if text < "kube-system" else "masked"
            prefix = "fargate" if text.startswith("fargate") else prefix
            self._aliases[text] = f"{prefix}-{number:0{width}}"
        # A StatefulSet finds the claim of each ordinal by its name.
        for text in list(self._aliases):
            stem, _, ordinal = text.rpartition("-")
            if ordinal.isdecimal() and (parts := self._claim_templates.get(stem)):
                self._aliases[text] = "-".join([*map(self._name, parts), ordinal])
        for claim, names in self._ephemeral_claims.items():
            self._aliases[claim] = "-".join(map(self._name, names))

    def masked(self, item: dict[str, Any]) -> dict[str, Any]:
        result = self._fields(item)
        if item["kind"] == "CSIDriver":
            result["metadata"]["name"] = self._key(item["metadata"]["name"])
        if item["kind"] == "Pod":
            _keep_autoscaler_image(item, result)
        elif item["kind"] == "Deployment" and "spec" in item.get("spec", {}).get("template", {}):
            _keep_autoscaler_image(item["spec"]["template"], result["spec"]["template"])
        return result

    def masked_history(self, history: History) -> History:
        def amounts(stated: Resources) -> Resources:
            return FrozenMap({self._key(name): amount for name, amount in stated.items()})

        def periods(stated: tuple[RequestPeriod, ...]) -> tuple[RequestPeriod, ...]:
            return tuple(RequestPeriod(each.first_step, amounts(each.requests)) for each in stated)

        name = self._name
        workloads = (
            PastWorkload(
                name(w.namespace),
                w.kind,
                name(w.name),
                periods(w.periods),
                tuple(map(name, w.nodes)),
            )
            for w in history.workloads
        )
        nodes = (
            structs.replace(
                n, name=name(n.name), group=name(n.group), allocatable=amounts(n.allocatable)
            )
            for n in history.nodes
        )
        containers = (
            structs.replace(
                each,
                name=name(each.name),
                requests=periods(each.requests),
                limits=periods(each.limits),
                images=tuple((step, self._text("image", image)) for step, image in each.images),
            )
            for each in history.containers
        )
        keys = history.recent.pods if history.recent else ()
        pods = ["/".join(map(name, key.split("/"))) for key in keys]
        return replace(
            history,
            workloads=tuple(workloads),
            nodes=tuple(nodes),
            containers=tuple(containers),
            cluster_uid=name(history.cluster_uid),
            recent=history.recent and replace(history.recent, pods=tuple(pods)),
        )

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        result = {name: self._value(name, value) for name, value in fields.items()}
        if "emptyDir" in fields or "hostPath" in fields:
            result["name"] = self._volume(fields.get("name", ""))
        if isinstance(fields.get("image"), str) and "/" not in result["image"]:
            result["image"] = self._known_image(result["image"], fields.get("name", ""))
        if "metricType" in fields:  # a KEDA trigger, whose value is a quantity
            result["metadata"]["value"] = fields["metadata"]["value"]
        if "key" in fields:  # a taint, a toleration or an expression
            key = fields["key"]
            if fields.get("operator") in ("Gt", "Gte", "Lt", "Lte"):
                self._numeric_keys.add(key)
            result["key"] = self._key(key)
            if "value" in fields:
                result["value"] = self._label_value(key, fields["value"])
            if "values" in fields:
                result["values"] = [self._label_value(key, value) for value in fields["values"]]
        return result

    def _value(self, field: str, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(field, value)
        if field == "drivers":
            return [driver | {"name": self._key(driver["name"])} for driver in value]
        if isinstance(value, list):
            return [self._value(field, each) for each in value]
        if not isinstance(value, dict) or field == "autoscalerFlags":
            return value
        is_flat = not any(isinstance(each, dict | list) for each in value.values())
        if field in _LABEL_MAPS and is_flat:
            return {self._key(key): self._label_value(key, text) for key, text in value.items()}
        if field in _QUANTITY_MAPS and is_flat and "type" not in value:
            return {self._key(resource): amount for resource, amount in value.items()}
        if field in ("hard", "used"):
            return {self._quota_key(name): amount for name, amount in value.items()}
        if field in ("resource", "containerResource"):  # an HPA's metric
            return self._fields(value) | {"name": self._key(value.get("name", ""))}
        if field == "annotations":
            return dict(self._annotation(key, text) for key, text in value.items())
        if field == "disruptedPods":
            return {self._name(pod): time for pod, time in value.items()}
        return self._fields(value)

    def _text(self, field: str, text: str) -> str:
        if field in _PUBLIC_FIELDS or (field == "apiVersion" and _PUBLIC_API.fullmatch(text)):
            return text
        if field == "apiVersion":
            known = text.partition("/")[0] in _KNOWN_GROUPS
            return text if known else f"{self._name(text)}.example/v1"
        if field in _KEY_FIELDS:
            return self._key(text)
        if field in ("image", "reference", "names") and text:
            # The scheduler reads a pod's image that has no tag as `:latest`.
            untagged = field != "names" and text.rfind(":") <= text.rfind("/")
            alias = f"{self._name(text + ':latest' * untagged)}:1"
            return self._known_image(alias, image_name(text))
        if field == "providerID" and text:
            if match := _INSTANCE.fullmatch(text):
                return f"{match[1] or ''}i-{self._name(match[2]).rpartition('-')[2]:0>17}"
            scheme = "eks-hybrid" if text.startswith("eks-hybrid:") else "other"
            return f"{scheme}:///{self._name(text)}"
        return self._name(text.rpartition("/")[2] if field == "volumeID" else text)

    def _name(self, text: str) -> str:
        return text if text in _PUBLIC_NAMES else self._aliases.setdefault(text, "")

    def _known_image(self, alias: str, name: str) -> str:
        pattern = matching(name, _KNOWN_CONTAINERS)
        return alias.replace(":", f"/{pattern.replace('*', 'x')}:") if pattern else alias

    def _volume(self, name: str) -> str:
        return (matching(name, _KNOWN_VOLUMES) or "*").replace("*", self._name(name))

    def _quota_key(self, key: str) -> str:
        storage_class, separator, prefix, name = _QUOTA_KEY.findall(key)[0]
        return f"{self._name(storage_class)}{separator}{prefix}{self._key(name)}"

    def _key(self, key: str) -> str:
        if _PUBLIC_KEY.fullmatch(key) or key in _KNOWN_KEYS:
            return key
        ending = _KEY_ENDING.search(key)
        return self._name(key) + (ending[0] if ending else "/key" if "/" in key else "")

    def _label_value(self, key: str, value: str) -> str:
        if _PUBLIC_KEY.fullmatch(key):
            is_public = bool(_MACHINE_KEY.fullmatch(key)) or (key, value) in _PUBLIC_PAIRS
        else:
            is_public = value in self._machine_values or (key, value) in _KNOWN_LABELS
        is_compared = key in self._numeric_keys and re.fullmatch(r"[+-]?[0-9]+", value)
        return value if is_public or is_compared else self._name(value)

    def _annotation(self, key: str, value: str) -> tuple[str, str]:
        if key in self._kept_annotations:
            return key, value
        if key.endswith(_LIST_ANNOTATIONS):
            mask = self._volume if key.endswith("volumes") else self._name
            value = re.sub(r"[^, ]+", lambda name: mask(name[0]), value)
        elif key.endswith("job-index-failure-count") and value.isdecimal():
            return key, value
        elif key.startswith("volume.") or not _PUBLIC_ANNOTATION.fullmatch(value):
            value = self._name(value)
        return self._key(key), value
