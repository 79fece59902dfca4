"""The new requests as patches, by namespace: a script for kubectl, and Kustomize components."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import yaml

from kube_sunset.model.rightsizing import ContainerAdvice, Rightsizing, ScalingAdvice
from kube_sunset.report.rightsizing import change_line
from kube_sunset.report.text import printable

_Workload = Sequence[ContainerAdvice]
_RESOURCES = {
    "HorizontalPodAutoscaler": "horizontalpodautoscalers.v2.autoscaling",
    "ScaledObject": "scaledobjects.keda.sh",
}
_SCRIPT_START = """\
#!/bin/sh
# New requests, from kube-sunset. Each patch restarts a workload's pods. Check the kubectl context.
# An autoscaler's target and the requests change in the order that can only add replicas meanwhile.
# Most rollouts are not waited for, so on a full cluster run a few workloads at a time.
set -eu"""
_COMPONENTS_START = """\
# New requests, from kube-sunset: one Kustomize component for each namespace. Save each as
# kustomization.yaml in a folder, and list that under `components` where the namespace is built.
# Kustomize passes over a target that it does not find, so check the result with `kubectl diff -k`.
# Where a target rises, merge the requests first: with the old ones it would remove replicas."""


def _by_namespace(advice: Rightsizing) -> Iterator[tuple[str, list[_Workload]]]:
    found: dict[str, list[_Workload]] = defaultdict(list)
    for (namespace, _, _), rows in groupby(advice.changes, lambda each: each.workload):
        found[namespace].append([*rows])
    return iter(sorted(found.items()))


def _comments(workload: _Workload) -> list[str]:
    lines, first = [*map(change_line, workload)], workload[0]
    if not first.patchable:
        lines.append(f"No patch: make the change in {first.managed_by or 'its manifest'}.")
    elif first.managed_by:
        lines.append(f"{first.managed_by} will undo a patch to the cluster: change the source too.")
        if any(each.target_after > each.target_before for each in _targets(workload)):
            lines.append("The old requests under the new target would leave too few replicas.")
    if first.patchable and any(each.lacks_room for each in workload):
        lines.append("No node has room for some of its new pods. Make room, then uncomment this.")
    return [f"# {printable(line)}" for line in lines]


def _preamble(start: str, advice: Rightsizing) -> list[str]:
    """Whoever merges the file has not seen stderr."""
    told = (advice.message, *(f"Warning: {each}" for each in advice.warnings))
    return [start, *(f"# {printable(line)}" for line in told)]


def _unless_unfit(workload: _Workload, lines: list[str]) -> list[str]:
    """A StatefulSet or DaemonSet would delete a pod, and its successor would stay Pending."""
    if any(each.lacks_room for each in workload):
        return [f"# {printable(line)}" for line in lines]
    return lines


def _requests_patch(workload: _Workload, *, keep_order: bool = False) -> dict[str, Any]:
    """Kustomize moves the containers that a patch names to the front, so it gets those before."""
    lists: dict[str, dict[str, object]] = defaultdict(dict)
    for each in workload:
        resources = {"requests": each.requests} | ({"limits": each.limits} if each.limits else {})
        listed = lists["initContainers" if each.sidecar else "containers"]
        for name in each.listed_after if keep_order else ():
            listed.setdefault(name, {"name": name})
        listed[each.container] = {"name": each.container, "resources": resources}
    spec = {field: [*listed.values()] for field, listed in lists.items()}
    patch: dict[str, Any] = {"spec": {"template": {"spec": spec}}}
    return {"spec": {"jobTemplate": patch}} if workload[0].kind == "CronJob" else patch


def _targets(workload: _Workload) -> list[ScalingAdvice]:
    return [*{c.scaling: 0 for c in workload if c.scaling and c.hpa_target_utilization}]


def _target_patch(scaling: ScalingAdvice) -> list[dict[str, Any]]:
    """Lists of metrics cannot be merged, so the patch tests that its entry is still the same."""
    values: Sequence[int | str] = scaling.target_before, scaling.target_after
    if scaling.kind == "ScaledObject":
        entry, name, field = f"/spec/triggers/{scaling.metric}", "type", "metadata/value"
        values = [*map(str, values)]
    else:
        source = "containerResource" if scaling.container else "resource"
        entry, name = f"/spec/metrics/{scaling.metric}/{source}", "name"
        field = "target/averageUtilization"
    return [
        {"op": "test", "path": f"{entry}/{name}", "value": "cpu"},
        {"op": "test", "path": f"{entry}/{field}", "value": values[0]},
        {"op": "replace", "path": f"{entry}/{field}", "value": values[1]},
    ]


def render_kubectl(advice: Rightsizing) -> str:
    lines = _preamble(_SCRIPT_START, advice)
    for namespace, workloads in _by_namespace(advice):
        lines.append(f"\n# Namespace {printable(namespace)}")
        for workload in workloads:
            lines += ["", *_comments(workload)]
            if workload[0].patchable:
                start = ["kubectl", f"--namespace={namespace}"]
                commands = [shlex.join(start + each) for each in _commands(workload)]
                lines += _unless_unfit(workload, commands)
    return "\n".join(lines) + "\n"


def _commands(workload: _Workload) -> Iterator[list[str]]:
    def patch(name: str, kind: str, content: object) -> list[str]:
        text = json.dumps(content, separators=(",", ":"))
        return ["patch", name, f"--type={kind}", f"--patch={text}"]

    name, targets = f"{workload[0].kind.lower()}/{workload[0].name}", _targets(workload)
    later = []
    for each in targets:
        command = patch(f"{_RESOURCES[each.kind]}/{each.name}", "json", _target_patch(each))
        if each.target_after > each.target_before:
            later.append(command)
            yield [*command, "--dry-run=server"]
        else:
            yield command
    yield patch(name, "strategic", _requests_patch(workload))
    if later:
        yield ["rollout", "status", name, "--timeout=30m"]
        yield from later


def render_kustomize(advice: Rightsizing) -> str:
    lines = _preamble(_COMPONENTS_START, advice)
    for namespace, workloads in _by_namespace(advice):
        lines += ["---", f"# Namespace {printable(namespace)}"]
        lines += ["apiVersion: kustomize.config.k8s.io/v1alpha1", "kind: Component", "patches:"]
        for workload in workloads:
            first = workload[0]
            lines += _comments(workload)
            if first.patchable:
                version = "batch/v1" if first.kind == "CronJob" else "apps/v1"
                head = {"apiVersion": version, "kind": first.kind, "metadata": {"name": first.name}}
                patch = head | _requests_patch(workload, keep_order=True)
                entries = _entry(first.kind, first.name, patch)
                for each in _targets(workload):
                    entries += _entry(each.kind, each.name, _target_patch(each))
                lines += _unless_unfit(workload, entries)
    return "\n".join(lines) + "\n"


def _entry(kind: str, name: str, patch: object) -> list[str]:
    """A target has no namespace, which Kustomize often sets only after the patches."""
    target = json.dumps({"kind": kind, "name": re.escape(name).replace("\\-", "-")})
    text = yaml.safe_dump(patch, sort_keys=False)
    return [f"- target: {target}", "  patch: |", *(f"    {line}" for line in text.splitlines())]
