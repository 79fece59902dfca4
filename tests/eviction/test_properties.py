"""What holds of the advice on any cluster, judged by plain sums and the reference scheduler."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from kube_sunset.advisor import advise_evictions
from kube_sunset.model.evictions import LastingQueue
from tests.eviction.hot_clusters import with_usage
from tests.eviction.random_heat import random_heat
from tests.scheduler.reference.scores import scores
from tests.scheduler.reference.world import World
from tests.support.data import NOW

# The first two have a node that is hot on both resources, and 92 a forced pod near a hot one.
SEEDS = (61, 268, 92, *range(37))


def situation_of(heat, items=None, minutes=0):
    now = NOW + timedelta(minutes=minutes)
    return with_usage(items or heat.items(), heat.memory, heat.cpu, now=now)


def follow(heat, situation, advice, moves, rng):
    """Cordon and evict, and let the reference scheduler break its ties at random."""
    world = World.of(situation.cluster)
    for cordon in advice.cordons:
        world = world.cordon(cordon.node)
    for move in moves:
        world = world.lift(move.key)
        found = scores(world, world.pods[move.key])
        to = rng.choice([name for name in found if found[name] == max(found.values())])
        assert to != move.node and to in move.may_land_on
        world = world.place(move.key, to)
        heat.move(move.name, to)
        assert move.scope == "force" or max(heat.shares(to).values()) <= 0.85


def test_pods_land_as_said_on_cool_nodes_and_none_moves_needlessly():
    seen = Counter()
    for seed in SEEDS:
        heat = random_heat(seed, going=seed % 4 == 0)
        situation = situation_of(heat)
        advice, _ = advise_evictions(situation)
        before = {node.name: heat.shares(node.name) for node in situation.cluster.nodes}
        follow(heat, situation, advice, advice.moves, random.Random(seed))
        hot = {(name, scope) for name in before for scope, at in before[name].items() if at >= 0.9}
        going = {cordon.node for cordon in advice.cordons if not cordon.temporary}
        assert {(p.node, p.scope) for p in advice.pressure} >= {h for h in hot if h[0] not in going}
        for each in advice.pressure:
            assert (each.node, each.scope) in hot
            assert (heat.shares(each.node)[each.scope] < 0.9) == (each.outcome == "relieved"), seed
            if each.outcome == "relieved":
                count = sum(move.node == each.node for move in advice.moves)
                assert f"Move {count} pod" in each.message, seed
            assert bool(each.remedies) == (each.outcome == "stuck")
        # These must also make room for what a going node's pods might bring.
        threatened = {n for move in advice.moves if move.scope == "force" for n in move.may_land_on}
        for move in advice.moves:
            seen[move.scope] += 1
            if move.scope in ("memory", "cpu") and move.node not in threatened:
                assert heat.specs[move.name.split("-")[0]].get("priority", 0) < 2e9
                heat.move(move.name, move.node)
                assert max(heat.shares(move.node).values()) > 0.85, (seed, move)
                heat.move(move.name, move.to)
        assert sum(move.scope == "soft" for move in advice.moves) <= 1
        allowed = {b.name: b.disruptions_allowed for b in situation.cluster.budgets}
        for batch in advice.batches:
            taken = Counter(move.name.split("-")[0] for move in batch)
            assert len(batch) <= 3 and all(taken[name] <= allowed[name] for name in allowed)
    assert min(seen[scope] for scope in ("force", "memory", "cpu")) >= 10


def test_following_each_released_batch_ends_and_moves_no_pod_twice():
    total = 0
    for seed in SEEDS[:25]:
        heat, queue, moved, rng = random_heat(seed), LastingQueue(), [], random.Random(seed)
        for minutes in range(0, 300, 15):
            situation = situation_of(heat, minutes=minutes)
            advice, queue = advise_evictions(situation, queue)
            if not advice.batches:
                break
            assert advice.released, seed
            follow(heat, situation, advice, advice.batches[0], rng)
            moved += [move.name for move in advice.batches[0]]
        assert not advice.batches and len(moved) == len(set(moved)), seed
        total += len(moved)
    assert total >= 25


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_neither_the_order_of_the_input_nor_a_second_run_changes_the_advice(seed):
    heat = random_heat(seed, going=seed % 4 == 0)
    first, queue = advise_evictions(situation_of(heat), LastingQueue())
    shuffled = random.Random(seed).sample(heat.items(), len(heat.items()))
    assert advise_evictions(situation_of(heat, shuffled), LastingQueue())[0] == first
    again, _ = advise_evictions(situation_of(heat, minutes=1), queue)
    assert (again.released, again.withdrawn) == ((), ())
    assert [(m.key, m.status) for m in again.moves] == [(m.key, "kept") for m in first.moves]
