"""Reasons whose object is the node itself, or its group."""

from datetime import datetime

from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Code, ObjectRef, Reason


def node_reason(node: Node, code: Code, message: str, until: datetime | None = None) -> Reason:
    ref = ObjectRef(kind="Node", name=node.name)
    return Reason(code=code, message=message, object=ref, until=until)


def group_reason(group: str, code: Code, message: str, until: datetime | None = None) -> Reason:
    ref = ObjectRef(kind="NodeGroup", name=group)
    return Reason(code=code, message=message, object=ref, until=until)
