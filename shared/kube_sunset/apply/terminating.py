"""Removes drained nodes, each in the way that its owner needs."""

from collections.abc import Iterable

from kube_sunset.apply.waiting import StoppedError
from kube_sunset.aws.account import Account, AwsError
from kube_sunset.aws.terminate import membership, terminate
from kube_sunset.kube.actions import Actions
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.node import MANAGED_GROUP, NODE_POOL, Node
from kube_sunset.model.units import counted


class Terminator:
    def __init__(self, actions: Actions, region: str | None, profile: str | None) -> None:
        self._actions, self._region, self._profile = actions, region, profile
        self._accounts: dict[str | None, Account] = {}

    def check_access(self, nodes: Iterable[Node]) -> None:
        """Fail before the first cordon if the credentials are missing or another account's."""
        in_ec2 = [node for node in nodes if node.instance_id and NODE_POOL not in node.labels]
        known = any(membership(self._account(node), node.instance_id or "") for node in in_ec2)
        serving = [
            node for node in in_ec2 if MANAGED_GROUP in node.labels and not node.unschedulable
        ]
        if serving and not known:
            raise BadInputError(
                f"no Auto Scaling group in {self._account(serving[0]).region} has "
                f"{serving[0].instance_id}: is --profile that of the cluster's account?"
            )

    def remove(self, node: Node) -> str | None:
        """Return what was done, or None if nothing known owns the node."""
        if node.instance_id is None:
            return None
        if NODE_POOL in node.labels:
            self._actions.keep_cordoned(node.name)
            self._actions.delete_node(node.name, node.uid)
            return f"Deleted {node.name}; its node pool terminates {node.instance_id}."
        account = self._account(node)
        if (member := membership(account, node.instance_id)) is None:
            return None
        if not member.terminating and member.desired_size <= member.min_size:
            raise StoppedError(
                f"{node.name} cannot be terminated: Auto Scaling group {member.group} is at its "
                f"minimum of {counted(member.min_size, 'instance')}"
            )
        self._actions.keep_cordoned(node.name)
        try:
            if not member.terminating:
                terminate(account, node.instance_id)
        except AwsError as error:
            raise AwsError(f"{error}; {node.name} stays cordoned", error.code) from error
        self._actions.delete_node(node.name, node.uid)
        return f"Terminated {node.name} ({node.instance_id}), and shrank {member.group} by one."

    def _account(self, node: Node) -> Account:
        region = node.region or self._region
        if region not in self._accounts:
            self._accounts[region] = Account.from_environment(region, self._profile)
        return self._accounts[region]
