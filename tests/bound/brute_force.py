"""Small random clusters, and their cheapest fleet by trying every placement."""

from dataclasses import dataclass, field
from itertools import combinations
from math import inf

from tests.support import objects
from tests.support.data import SHAPES

ZONES = ("us-east-1a", "us-east-1b")
TYPES = ("c6a.large", "m6a.large", "m5.xlarge", "c5.2xlarge")
DAEMON_CPU, DAEMON_MEMORY = 200, 300


@dataclass(frozen=True)
class App:
    name: str
    cpu: int
    memory: int
    zone: str | None
    exclusive: str | None


@dataclass
class Box:
    instance_type: str
    zone: str
    apps: list[App] = field(default_factory=list)

    @property
    def price(self):
        return float(SHAPES[self.instance_type]["hourly_usd"])

    def takes(self, app):
        shape, apps = SHAPES[self.instance_type], [*self.apps, app]
        return (
            app.zone in (None, self.zone)
            and not (app.exclusive and app in self.apps)
            and DAEMON_CPU + sum(a.cpu for a in apps) <= int(shape["allocatable_cpu_m"])
            and DAEMON_MEMORY + sum(a.memory for a in apps) <= int(shape["allocatable_memory_mib"])
        )


def random_boxes(random):
    boxes = [Box(random.choice(TYPES), random.choice(ZONES)) for _ in range(random.randint(3, 5))]
    for number in range(random.randint(2, 4)):
        app = App(
            f"app{number}",
            random.choice((10, 300, 850, 1300, 1730, 2100, 3333)),
            random.choice((64, 1000, 2500, 5000, 7000)),
            random.choice((None, None, *ZONES)),
            random.choice((None, None, "anti-affinity", "port")),
        )
        for _ in range(random.randint(1, 3)):
            if roomy := [box for box in boxes if box.takes(app)]:
                random.choice(roomy).apps.append(app)
    return boxes


def as_items(boxes):
    names = [f"n{index}" for index in range(len(boxes))]
    items = [
        objects.node(name, instance_type=box.instance_type, zone=box.zone)
        for name, box in zip(names, boxes, strict=True)
    ]
    requests = {"cpu": f"{DAEMON_CPU}m", "memory": f"{DAEMON_MEMORY}Mi"}
    items += objects.workload("agent", names, kind="DaemonSet", **requests)
    for number, app in enumerate(dict.fromkeys(app for box in boxes for app in box.apps)):
        ports = [{"containerPort": 80, "hostPort": 8000 + number}] * (app.exclusive == "port")
        container = objects.container(cpu=f"{app.cpu}m", memory=f"{app.memory}Mi", ports=ports)
        items += objects.workload(
            app.name,
            [name for name, box in zip(names, boxes, strict=True) for a in box.apps if a == app],
            containers=[container],
            nodeSelector={objects.ZONE: app.zone} if app.zone else {},
            affinity=objects.apart(app.name) if app.exclusive == "anti-affinity" else {},
        )
    return items


def cheapest(boxes, candidates, offers, min_size=0, max_evictions=inf):
    """`candidates` are positions, and `offers` are pairs of a type and a zone."""
    best = sum(box.price for box in boxes)
    cheapest_offer = min((Box(*offer).price for offer in offers), default=inf)

    def place(apps, fleet):
        nonlocal best
        cost = sum(box.price for box in fleet)
        if cost >= best:
            return
        if not apps:
            missing = min_size - len(fleet)
            best = min(best, cost + (missing * cheapest_offer if missing > 0 else 0))
            return
        for index, box in enumerate([*fleet, *(Box(*offer) for offer in offers)]):
            if box.takes(apps[0]):
                box.apps.append(apps[0])
                place(apps[1:], fleet if index < len(fleet) else [*fleet, box])
                box.apps.pop()

    for count in range(1, len(candidates) + 1):
        for retired in combinations(candidates, count):
            moved = [app for index in retired for app in boxes[index].apps]
            if len(moved) <= max_evictions:
                kept = [box for index, box in enumerate(boxes) if index not in retired]
                place(sorted(moved, key=lambda app: -app.cpu), kept)
    return best
