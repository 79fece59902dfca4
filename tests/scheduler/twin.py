"""Keeps the simulation and the reference in step, so that their answers can be compared."""

from kube_sunset.scheduler.simulation import Simulation
from tests.scheduler.reference import filters, scores
from tests.scheduler.reference.world import World


class Twin:
    """Pods go by key and nodes by name."""

    def __init__(self, cluster, offers=()):
        self.simulation = Simulation(cluster, offers=offers, spare_nodes=20)
        self.world = World.of(cluster)

    def lift(self, key):
        self.simulation.lift(self.simulation.pod_index[key])
        self.world = self.world.lift(key)

    def place(self, key, name):
        self.simulation.place(self.simulation.pod_index[key], self.position(name))
        self.world = self.world.lift(key).place(key, name)

    def cordon(self, name):
        self.simulation.cordon(self.position(name))
        self.world = self.world.cordon(name)

    def delete(self, name):
        self.simulation.delete(self.position(name))
        self.world = self.world.delete(name)

    def add(self, offer):
        name = self.simulation.node_name(self.simulation.add(offer))
        self.world = self.world.add(self.simulation.offers[offer], name)

    def mark(self):
        return self.simulation.mark(), self.world

    def undo(self, mark):
        self.simulation.undo(mark[0])
        self.world = mark[1]

    def position(self, name):
        return self._names().index(name)

    def agreed_scores(self, key):
        """Return the scores of a pod's feasible nodes, once both sides have given the same."""
        mark = self.mark()
        if self.world.pods[key].node_name:
            self.lift(key)
        pod, position = self.world.pods[key], self.simulation.pod_index[key]
        totals = zip(self._names(), self.simulation.scores(position).tolist(), strict=True)
        fast = {name: total for name, total in totals if total >= 0}
        slow = scores.scores(self.world, pod)

        mask = self.simulation.feasible(position).tolist()
        assert mask == [name in fast for name in self._names()]
        assert fast.keys() == slow.keys(), (key, sorted(fast), self._failures(pod))
        assert fast == slow, (key, fast, scores.scores_by_plugin(self.world, pod))
        self.undo(mark)
        return slow

    def _failures(self, pod):
        return {name: filters.failures(self.world, pod, n) for name, n in self.world.nodes.items()}

    def _names(self):
        return [self.simulation.node_name(each) for each in range(self.simulation.node_count)]
