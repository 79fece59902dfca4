"""A plan's steps as positions in the simulation, which is the form that is checked."""

from collections.abc import Sequence
from dataclasses import dataclass

from kube_sunset.scheduler.trials import Op, Script, operations, script_of


@dataclass(frozen=True)
class Stage:
    add: Sequence[int] = ()
    cordon: Sequence[int] = ()
    evict: Sequence[int] = ()
    retire: Sequence[int] = ()
    # Its evictions are not in the usual order.
    steered: bool = False


def script_for(stages: Sequence[Stage], *, empties_gone: bool = False) -> Script:
    """With `empties_gone`, the nodes retired before the first eviction never linger."""
    parts = []
    for stage in stages:
        empties_gone &= not stage.evict
        removal = Op.DELETE if empties_gone else Op.RETIRE
        lists = (Op.ADD, stage.add), (Op.CORDON, stage.cordon), (Op.EVICT, stage.evict)
        parts += [operations(op, some) for op, some in (*lists, (removal, stage.retire)) if some]
    return script_of(*parts)
