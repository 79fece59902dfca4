"""Carrying out a batch of `evictions`: cordon, evict, see the successors through, and uncordon."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from kube_sunset.apply import preflight
from kube_sunset.apply.lease import only_one
from kube_sunset.apply.moving import move as move_pods
from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.model.catalog import Catalog
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.duration import duration_text, time_text
from kube_sunset.model.errors import BadInputError, SunsetError
from kube_sunset.model.evictions import Cordon, Evictions, Move
from kube_sunset.model.node import CORDONED_BY
from kube_sunset.model.pod import Pod
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted, listed
from kube_sunset.planner.eviction_check import objections
from kube_sunset.report.evictions import move_title, remarks

# Usage is not read again, and older readings say little about which nodes are cool.
_OLDEST = timedelta(minutes=15)
_MARK = "evictions"


class BatchRunner:
    """It takes the first batch, and any other that was released with it."""

    def __init__(self, session: Session, advice: Evictions, catalog: Catalog) -> None:
        self._session, self._advice, self._catalog = session, advice, catalog
        self._cluster = cluster = session.read()
        if len({advice.cluster_uid, cluster.uid} - {""}) > 1:
            raise BadInputError(
                "the advice was made for another cluster: its kube-system namespace has UID "
                f"{advice.cluster_uid}, and this one's has {cluster.uid}"
            )
        self._cordons = [each for each in advice.cordons if each.node in cluster.node_by_name]
        self._skipped: list[Move] = []

    def rehearse(self) -> None:
        if self._checked():
            self._session.say("Nothing was changed.")
        self._end()

    def run(self) -> None:
        session = self._session
        with only_one(session):
            if moves := self._checked():
                question = f"Evict {counted(len(moves), 'pod')}?"
                if session.confirm and not session.confirm(question):
                    raise StoppedError("that was not confirmed; --yes goes on without asking")
                self._refuse_if_old()
            try:
                if moves:
                    self._carry_out(moves)
            finally:
                self._uncordon()
        self._end()
        if later := len(self._advice.moves) - len(self._advice.due):
            session.say(f"{counted(later, 'pod')} of later batches: run `evictions` again.")

    def _checked(self) -> list[Move]:
        """Show what is due, and return the moves that may be made."""
        session, advice, cluster = self._session, self._advice, self._cluster
        present = {move: pod for move in advice.due if (pod := move.find_in(cluster))}
        if not present:
            session.say("No pod of the batch is left to move.")
            return []
        self._refuse_if_old()
        if advice.awaited and not advice.released:
            raise StoppedError(f"the batch waits for {listed(advice.awaited, 3)} to be Ready")
        moves = self._unopposed(cluster, [*present])
        if moves:
            for cordon in self._cordons:
                session.say(
                    f"cordon  {cordon.node}{' for now' * cordon.temporary}: {cordon.reason}"
                )
            for move in moves:
                session.say(" ".join([f"evict   {move_title(move)}.", *remarks(move)]))
            nodes = [each.node for each in self._cordons]
            faults = preflight.node_faults(session, nodes, deleting=False) if nodes else []
            faults += preflight.eviction_faults(session, [present[move] for move in moves])
            preflight.refuse_for(faults)
        return moves

    def _refuse_if_old(self) -> None:
        made = self._advice.generated_at
        if abs(datetime.now(UTC) - made) > _OLDEST:
            raise StoppedError(
                f"the advice is of {time_text(made)}, and holds for {duration_text(_OLDEST)}. "
                "Run `kube-sunset evictions` again"
            )

    def _unopposed(self, cluster: Cluster, moves: Sequence[Move]) -> list[Move]:
        situation = Situation(cluster, self._catalog, datetime.now(UTC), self._session.policy)
        for move, why in objections(situation, moves, [each.node for each in self._cordons]):
            self._session.say(f"skip    {move.key}: {why}")
            self._skipped.append(move)
        return [move for move in moves if move not in self._skipped]

    def _carry_out(self, moves: Sequence[Move]) -> None:
        self._session.check()
        cluster = self._session.read()
        for cordon in self._cordons:
            self._cordon(cluster, cordon)
        # A going node's pods cannot wait for each other. The rest go singly, since where one
        # lands depends on the one before.
        hurried = [move for move in moves if move.imminent]
        for group in filter(None, (hurried, *([move] for move in moves if not move.imminent))):
            cluster = self._session.read()
            pods = {m: pod for m in self._unopposed(cluster, group) if (pod := m.find_in(cluster))}
            outages = [move.key for move in pods if move.outage]
            for moved in move_pods(self._session, cluster, _in_turns(pods), outages=outages):
                self._session.say(f"  {moved.pod.key} {moved.outcome}.")

    def _cordon(self, cluster: Cluster, cordon: Cordon) -> None:
        """A cordon that somebody else set, or a plan's run, stays theirs."""
        node, actions = cluster.node_by_name.get(cordon.node), self._session.actions
        if node and (not node.unschedulable or node.annotations.get(CORDONED_BY) == _MARK):
            actions.cordon(node.name, _MARK)
            if not cordon.temporary:
                actions.hand_over(node.name)

    def _uncordon(self) -> None:
        """The cluster is asked, which also finds what a killed run of this kind left."""
        session = self._session
        session.start_cleaning_up()
        if session.is_superseded():
            return
        try:
            for node in session.actions.marked_nodes():
                if node.mark == _MARK and node.cordoned and not node.handed_over:
                    session.actions.uncordon(node.name, tainted=True)
                    session.say(f"Uncordoned {node.name}.")
        except SunsetError as error:
            raise StoppedError(
                f"a cordon may be left, which `kube-sunset uncordon` lifts: {error}"
            ) from error

    def _end(self) -> None:
        if self._skipped:
            raise StoppedError(
                f"the advice no longer holds for {counted(len(self._skipped), 'pod')}. "
                "Run `kube-sunset evictions` again"
            )


def _in_turns(pods: dict[Move, Pod]) -> list[Pod]:
    """A second replica may have to wait for the first, so every workload has its turn before."""
    seen: Counter[object] = Counter()
    turns = {}
    for move, pod in pods.items():
        seen[pod.owner] += 1
        turns[move] = move.protected, seen[pod.owner]
    return [pods[move] for move in sorted(pods, key=turns.__getitem__)]
