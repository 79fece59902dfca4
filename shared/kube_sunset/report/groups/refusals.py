"""What a user's own configuration may ask for in a backtest, and AWS would not create."""

import re
from collections.abc import Iterator

from kube_sunset.model.configuration import AdvisedGroup, GroupAdvice, PresentGroup
from kube_sunset.model.groups import LONGEST_NAME
from kube_sunset.report.groups.wording import is_pool

_RENAME = "Give it another name in the configuration."
# Each has the pattern of a name, and the same in words.
_MANAGED = (
    rf"[0-9A-Za-z][\w-]{{0,{LONGEST_NAME - 1}}}",
    f"up to {LONGEST_NAME} letters, digits, dashes and underscores, and starts with neither mark",
)
_SELF_MANAGED = (r"[!-9;-~]{1,255}", "up to 255 ASCII characters, with no space or colon")
_POOL = (
    rf"[0-9a-z]([0-9a-z.-]{{0,{LONGEST_NAME - 2}}}[0-9a-z])?",
    f"up to {LONGEST_NAME} lower-case letters, digits, dashes and dots, with no mark at either end",
)


def refusals(advice: GroupAdvice) -> Iterator[str]:
    today = {group.name: group for group in advice.present_groups}
    for group in advice.groups if advice.is_users_own else ():
        if group.name in today and _needs_own_name(group, today[group.name]):
            yield (
                f"{group.name} has a present group's name, but another type or other zones "
                f"need a new group. {_RENAME}"
            )
        elif group.status == "new":
            yield from _of_new(group)


def _needs_own_name(group: AdvisedGroup, today: PresentGroup) -> bool:
    # A fixed group with few nodes has none in some of its zones.
    moves = group.zones != today.zones and group.scaled_by != "nobody"
    return not is_pool(group) and (group.status == "new" or moves or len(group.node_groups) > 1)


def _of_new(group: AdvisedGroup) -> Iterator[str]:
    is_managed = group.owner == "managed-group" and not is_pool(group)
    pattern, rule = _POOL if is_pool(group) else _MANAGED if is_managed else _SELF_MANAGED
    if not all(re.fullmatch(pattern, each.name, re.ASCII) for each in group.node_groups or [group]):
        yield f"{group.name} cannot be created, since such a group's name has {rule}. {_RENAME}"
    if is_managed and any(part.max_size == 0 for part in group.parts()):
        yield (
            f"{group.name} cannot be created, since EKS wants a maximum of at least 1 for each "
            "node group. Raise its max_size in the configuration."
        )
