"""For each score, what it gives the nodes a and b (zone a) and c for the Pending pod `p`."""

from kube_sunset.kube.snapshot import cluster_from_objects
from tests.scheduler.case_tables import each_case
from tests.scheduler.reference.scores import SCORES, scores_by_plugin
from tests.scheduler.twin import Twin
from tests.support import objects as k8s
from tests.support.objects import HOSTNAME, ZONE, node, pod, spread, taint

WEB = {"app": "web"}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
PLAIN = pod("p", labels=WEB)
TWO_ON_A = [pod(name, "a", labels=WEB) for name in ("web-0", "web-1")]
IMAGE = {"example.com/app:1": 3 * 512 * 2**20}


def soft_taints(*keys):
    return [taint(key, "", "PreferNoSchedule") for key in keys]


def prefers_nodes(**weights):
    terms = [
        {"weight": weight, "preference": k8s.node_term(HOSTNAME, "In", name)}
        for name, weight in weights.items()
    ]
    return {"nodeAffinity": {PREFERRED: terms}}


def prefers_pods(kind, key):
    return {kind: {PREFERRED: [{"weight": 10, "podAffinityTerm": k8s.affinity_term("web", key)}]}}


def four_by_four(**fields):
    return [node(name, cpu="4", memory="4000Mi", **fields) for name in "abc"]


LOPSIDED = [pod("x", "a", cpu="2", memory="0"), pod("p", cpu="0", memory="2000Mi")]

CASES = {
    "TaintToleration": {
        "fewest taints": (
            [0, 50, 100],
            [node("a", taints=soft_taints("x", "y")), node("b", taints=soft_taints("x")), PLAIN],
        ),
        "tolerated": (
            [100, 100, 100],
            [node("a", taints=soft_taints("x")), pod("p", tolerations=[{"operator": "Exists"}])],
        ),
    },
    "NodeAffinity": {"weights": ([33, 100, 0], [pod("p", affinity=prefers_nodes(a=10, b=30))])},
    "PodTopologySpread": {
        # 2 * ln(3 + 2) rounds to 3, against 0 and 0.
        "its own constraint": (
            [0, 100, 100],
            [*TWO_ON_A, pod("p", topologySpreadConstraints=[spread("web", hard=False)])],
        ),
        "a node without the key": (
            [0, 100, 100],
            [
                node("a", zone=None),
                pod("p", topologySpreadConstraints=[spread("web", ZONE, hard=False)]),
            ],
        ),
        # With the zone's 2 * ln(2 + 2) and the two skews' 6, the sums are 12, 9 and 6.
        "the default, by Service": ([50, 75, 100], [*TWO_ON_A, k8s.service("web"), PLAIN]),
        "no default without a selector": ([0, 0, 0], [*TWO_ON_A, PLAIN]),
    },
    "InterPodAffinity": {
        "its own preference": (
            [100, 100, 0],
            [*TWO_ON_A, pod("p", affinity=prefers_pods("podAffinity", ZONE))],
        ),
        "another pod's dislike": (
            [0, 100, 100],
            [pod("x", "a", affinity=prefers_pods("podAntiAffinity", HOSTNAME)), PLAIN],
        ),
        "another pod's need is worth 1": (
            [10, 100, 0],
            [
                pod("x", "a", affinity=k8s.near("web")),
                pod("y", "b", affinity=prefers_pods("podAffinity", HOSTNAME)),
                PLAIN,
            ],
        ),
    },
    "NodeResourcesFit": {
        "the emptiest": ([50, 75, 75], [*four_by_four(), *LOPSIDED]),
        "100m and 200Mi where nothing is asked": (
            [92, 96, 96],
            [
                *four_by_four(),
                pod("x", "a", cpu=None, memory=None),
                pod("p", cpu=None, memory=None),
            ],
        ),
    },
    "NodeResourcesBalancedAllocation": {
        "1.34 scores the balance": ([100, 75, 75], [*four_by_four(), *LOPSIDED]),
        "1.36 scores its change": ([87, 62, 62], [*four_by_four(version="v1.36.2"), *LOPSIDED]),
        "nothing is asked": ([0, 0, 0], [pod("p", cpu=None, memory=None)]),
    },
    "ImageLocality": {
        # A third of 1536 MiB, between 23 and 1000 MiB.
        "on one node of three": ([50, 0, 0], [node("a", images=IMAGE), PLAIN]),
        "capped": ([100, 100, 0], [node("a", images=IMAGE), node("b", images=IMAGE), PLAIN]),
    },
}


@each_case(CASES)
def test_points(plugin, expected, items):
    twin = Twin(cluster_from_objects(items))
    table = scores_by_plugin(twin.world, twin.world.pods["default/p"])
    weight = SCORES[plugin][0]
    assert [row[plugin] for row in table.values()] == [weight * points for points in expected]
    assert [*twin.agreed_scores("default/p")] == ["a", "b", "c"]
