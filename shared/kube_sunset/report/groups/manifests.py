"""The advice as YAML: eksctl's ClusterConfig, and patches to Karpenter's NodePools."""

import re
import textwrap
from collections.abc import Iterator

import yaml

from kube_sunset.model.configuration import AdvisedGroup, CloudNodeGroup, GroupAdvice
from kube_sunset.report.groups import wording
from kube_sunset.report.groups.comments import about_group, opening, without_code
from kube_sunset.report.groups.migration import first_size, parts
from kube_sunset.report.groups.pool_patches import patched_spec, pool_name

_ABOUT_EKSCTL = (
    "This file has only the groups to create. Each BLANK stands for what a dump cannot tell, and "
    "eksctl refuses the file until none is left. Copy each from the old group's entry in your own "
    "ClusterConfig, or delete the line if that entry lacks it. Copy its other fields too, such as "
    "subnets, ssh, launchTemplate, preBootstrapCommands and maxPodsPerNode, and any label or "
    "start-up taint that is missing here. A launch template must name no instance type."
)
_ABOUT_KARPENTER = (
    "Each document is a patch to your own NodePool, and not a whole object: do not pass it to "
    "kubectl apply. List this file under `patches` in a kustomization, or copy its fields into "
    "your manifests. A list of requirements takes the place of the whole list, as it was when the "
    "cluster was read."
)
_BLANKS = (
    "amiFamily",
    "privateNetworking",
    "volumeSize",
    "iam",
    "securityGroups",
    "updateConfig",
    "tags",
)
_SELF_MANAGED_BLANKS = ("targetGroupARNs", "classicLoadBalancerNames", "asgSuspendProcesses")


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Go's reader takes `y` and `1e3` for a boolean and a number, and PyYAML does not."""
        style = None if re.fullmatch(r"[A-Za-z][ -~]+", data) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(document: object) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=1000)


def render_eksctl(advice: GroupAdvice) -> str:
    if not (new := wording.with_status(advice, "new")):
        return without_code(advice, "There is no node group to create")
    head = {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {
            "name": advice.cluster.name or "BLANK, the cluster's name",
            "region": advice.cluster.region or "BLANK, the cluster's region",
        },
    }
    create = ["eksctl create nodegroup --config-file=THIS_FILE"]
    pieces = [opening(advice, [_ABOUT_EKSCTL], create), _dump(head)]
    for key, managed in (("managedNodeGroups", True), ("nodeGroups", False)):
        if groups := [group for group in new if (group.owner == "managed-group") == managed]:
            pieces.append(f"{key}:\n")
            for group in groups:
                entries = [dict(_entry(advice, group, part)) for part in parts(group)]
                pieces.append(textwrap.indent(f"{about_group(group)}\n{_dump(entries)}", "  "))
    return "".join(pieces)


def _entry(
    advice: GroupAdvice, group: AdvisedGroup, part: CloudNodeGroup
) -> Iterator[tuple[str, object]]:
    old, blank = wording.present(advice, group.like), f"BLANK, as in {group.like}"
    types, spot = [group.instance_type, *group.fallback_types], group.capacity_type == "spot"
    is_managed = group.owner == "managed-group"
    yield "name", part.name
    if is_managed:
        yield from (("instanceTypes", types), ("spot", spot))
    else:
        share = {"onDemandBaseCapacity": 0, "onDemandPercentageAboveBaseCapacity": 100 * (not spot)}
        yield "instancesDistribution", {"instanceTypes": types, **share}
    yield "availabilityZones", [*part.zones]
    yield "minSize", part.min_size
    yield "maxSize", blank if part.max_size is None else part.max_size
    yield "desiredCapacity", first_size(group, part)
    if old.labels:
        yield "labels", dict(old.labels)
    if old.taints:
        yield "taints", [taint.model_dump(exclude_defaults=True) for taint in old.taints]
    if group.scaled_by == "cluster-autoscaler" and (old.labels or old.taints):
        # Cluster Autoscaler reads these tags to grow a group that is empty.
        yield "propagateASGTags", True
    yield from ((name, blank) for name in (*_BLANKS, *(() if is_managed else _SELF_MANAGED_BLANKS)))


def render_karpenter(advice: GroupAdvice) -> str:
    if not (pools := wording.patched_pools(advice)):
        return without_code(advice, "No NodePool changes")
    patches = (
        {
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": {"name": pool_name(advice, pool)},
            "spec": patched_spec(pool),
        }
        for pool in pools
    )
    return opening(advice, [_ABOUT_KARPENTER]) + "---\n".join(map(_dump, patches))
