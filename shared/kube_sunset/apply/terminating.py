"""Removes drained nodes, each in the way that its owner needs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.aws.account import Account, AwsError
from kube_sunset.aws.terminate import TERMINATE, Membership, may_terminate, membership, terminate
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.node import MANAGED_GROUP, NODE_POOL, Node
from kube_sunset.model.plan import Step
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.units import counted

Result = TypeVar("Result")
# An empty code means that no answer came.
_PASSING = (
    "",
    "ExpiredToken",
    "RequestExpired",
    "ResourceContention",
    "ScalingActivityInProgress",
    "ServiceUnavailable",
    "InternalFailure",
)


class Terminator:
    def __init__(self, session: Session, region: str | None, profile: str | None) -> None:
        self._session, self._region, self._profile = session, region, profile
        self._accounts: dict[str | None, Account] = {}
        # By Auto Scaling group, its approved nodes and what AWS said before the run.
        self._groups: dict[str, list[tuple[Node, Membership]]] = defaultdict(list)
        # The groups that only gain nodes, each with a node that it has.
        self._growing: dict[str, list[tuple[Node, Membership]]] = {}

    def survey(self, nodes: Iterable[Node], growing: Iterable[Node]) -> None:
        """Fail before the first cordon if the credentials are missing or another account's."""
        in_ec2 = [*filter(_may_have_group, nodes)]
        for node in in_ec2:
            if member := membership(self._account(node), node.instance_id or ""):
                self._groups[member.group].append((node, member))
        for node in filter(_may_have_group, growing):
            if member := membership(self._account(node), node.instance_id or ""):
                self._growing[member.group] = [(node, member)]
        serving = [
            node for node in in_ec2 if MANAGED_GROUP in node.labels and not node.unschedulable
        ]
        if serving and not self._groups:
            raise BadInputError(
                f"no Auto Scaling group in {self._account(serving[0]).region} has "
                f"{serving[0].instance_id}: is --profile that of the cluster's account?"
            )

    def faults(self) -> list[str]:
        found = []
        for name, [(node, member), *_] in self._groups.items():
            try:
                allowed, cause = may_terminate(self._account(node), member), "IAM cannot tell"
            except AwsError as error:
                allowed, cause = None, str(error)
            if allowed is None:
                self._session.say(f"Warning: the right to {TERMINATE} was not checked: {cause}")
                break
            if not allowed:
                found.append(f"IAM does not allow {TERMINATE} on {name}")
        return found

    def beyond_limits(self, steps: Sequence[Step]) -> tuple[dict[str, Reason], list[str]]:
        """Return the nodes that a group's minimum keeps, and the maximums that are in the way."""
        kept, full = {}, []
        for name, members in (self._growing | self._groups).items():
            (first, group), ours = members[0], {n.name for n, m in members if not m.terminating}
            size, largest = group.desired_size, 0
            for step in steps:
                size += sum(a.group in (name, first.labels.get(MANAGED_GROUP)) for a in step.add)
                largest = max(largest, size)
                for node in filter(ours.__contains__, step.retire):
                    if size > group.min_size:
                        size -= 1
                    else:
                        kept[node] = Reason(code=Code.GROUP_MINIMUM, message=_at_minimum(group))
            if largest > group.max_size:
                most = counted(group.max_size, "instance")
                full.append(f"Auto Scaling group {name} would pass its maximum of {most}")
        return kept, full

    def remove(self, node: Node, hand_over: Callable[[str], bool]) -> str | None:
        """Return what was done, or None if nothing known owns the node."""

        def begin() -> None:
            if not hand_over(node.name):
                raise StoppedError(f"someone has uncordoned {node.name}")

        if (instance := node.instance_id) is None:
            return None
        if NODE_POOL in node.labels:
            done = f"Deleted {node.name}; its node pool terminates {instance}."
            begin()
        elif member := self._patiently(node, partial(_terminate, instance, begin)):
            done = f"Terminated {node.name} ({instance}), and shrank {member.group} by one."
        else:
            return None
        self._session.actions.delete_node(node.name, node.uid)
        return done

    def _patiently(self, node: Node, call: Callable[[Account], Result]) -> Result:
        for elapsed in self._session.polls():
            try:
                return call(self._account(node))
            except AwsError as error:
                if not (error.throttled or error.code in _PASSING):
                    raise
                failure = error
            self._accounts.clear()  # a new session reads renewed credentials
            self._session.waiting(elapsed, str(failure))
        raise failure

    def _account(self, node: Node) -> Account:
        region = node.region or self._region
        if region not in self._accounts:
            self._accounts[region] = Account.from_environment(region, self._profile)
        return self._accounts[region]


def _may_have_group(node: Node) -> bool:
    return bool(node.instance_id) and NODE_POOL not in node.labels


def _terminate(instance: str, begin: Callable[[], None], account: Account) -> Membership | None:
    """It may be repeated: an instance that is terminating is not asked to again."""
    if member := membership(account, instance):
        if not member.terminating and member.desired_size <= member.min_size:
            raise StoppedError(f"{instance} cannot be terminated. {_at_minimum(member)}")
        begin()
        if not member.terminating:
            terminate(account, instance)
    return member


def _at_minimum(member: Membership) -> str:
    least = counted(member.min_size, "instance")
    return f"Auto Scaling group {member.group} would fall below its minimum of {least}."
