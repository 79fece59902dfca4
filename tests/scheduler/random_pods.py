"""Random pod specs that an API server accepts. Values are few, so that pods meet."""

from tests.support import objects as k8s

APPS = ("web", "api", "db")
ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
RACK = "example.com/rack"
KEYS = (k8s.HOSTNAME, k8s.ZONE, RACK)
IMAGES = {"example.com/big:1": 1500 * 2**20, "example.com/small:latest": 200 * 2**20}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def maybe(rng, chance):
    return rng.random() < chance


def some(rng, chance, make):
    """Return one or two things with this chance, or none."""
    return [make() for _ in range(rng.choice([1, 1, 2]))] if maybe(rng, chance) else []


def random_spec(rng, app, nodes, loadable):
    """Return keywords for `objects.workload`."""
    ports = [[port] for port in (80, 443) if maybe(rng, 0.3)] + [[]] * 5
    rng.shuffle(ports)
    spec = {
        "containers": [_container(rng, f"c{i}", ports.pop()) for i in range(rng.choice([1, 1, 2]))],
        "initContainers": [
            _container(rng, f"i{i}", ports.pop()) | rng.choice([{}, {"restartPolicy": "Always"}])
            for i in range(rng.choice([0, 0, 0, 1, 3]))
        ],
        "tolerations": some(rng, 0.4, lambda: _toleration(rng)),
        "nodeSelector": {"disk": "ssd"} if maybe(rng, 0.08) else {},
        "topologySpreadConstraints": [
            _spread(rng, app, key, hard)
            for key in KEYS
            for hard in (True, False)
            if maybe(rng, 0.13)
        ],
        "affinity": {
            "nodeAffinity": _node_affinity(rng, nodes),
            "podAffinity": _pod_affinity(rng, app, 0.12),
            "podAntiAffinity": _pod_affinity(rng, app, 0.08),
        },
        "volumes": [_inline_disk(rng)] if maybe(rng, 0.1) else [],
    }
    if len(spec["containers"]) == 1 and not spec["initContainers"] and maybe(rng, 0.15):
        spec["resources"] = {"requests": {"cpu": "1100m", "memory": "1100Mi"}}
    if not loadable:
        spec["priority"] = rng.choice([0, 0, 10])
        spec["overhead"] = {"cpu": "250m", "memory": "120Mi"} if maybe(rng, 0.1) else {}
        if maybe(rng, 0.1):
            claim = k8s.claim("scratch", storageClassName=rng.choice(["gp3", "zonal", "measured"]))
            template = {"volumeClaimTemplate": {"spec": claim["spec"]}}
            spec["volumes"].append({"name": "scratch", "ephemeral": template})
        if maybe(rng, 0.1):
            spec["volumes"].append({"name": "model", "image": {"reference": "example.com/big:1"}})
    return spec


def _container(rng, name, ports):
    cpu = rng.choice([None, "0", "50m", "100m", "250m", "500m", "1"])
    memory = rng.choice([None, "0", "100M", "128Mi", "500Mi", "1Gi"])
    scarce = {}
    if maybe(rng, 0.04):
        scarce = rng.choice([{"nvidia.com/gpu": "1"}, {"hugepages-2Mi": "32Mi"}])
        memory = "128Mi"
    disk = {"ephemeral-storage": "30Gi"} if maybe(rng, 0.08) else {}
    return k8s.container(
        name,
        cpu,
        memory,
        requests=disk,
        limits=scarce,
        image=rng.choice(["example.com/big:1", "example.com/small", "example.com/new:1"]),
        ports=[
            {"containerPort": port, "hostPort": port}
            | rng.choice([{}, {}, {"protocol": "UDP"}, {"hostIP": f"10.0.0.{rng.randint(1, 2)}"}])
            for port in ports
        ],
    )


def _inline_disk(rng):
    disk = {"targetPortal": "10.0.0.9:3260", "iqn": "iqn.2001-04.com.example:a", "lun": 0}
    return {"name": "disk", "iscsi": disk | {"readOnly": maybe(rng, 0.5)}}


def _toleration(rng):
    key = rng.choice(["dedicated", "spot", k8s.CORDON["key"], ""])
    match = {"value": rng.choice("xy")} if key and maybe(rng, 0.5) else {"operator": "Exists"}
    effect = rng.choice(["", "", "NoSchedule", "NoExecute", "PreferNoSchedule"])
    return {"key": key, "effect": effect, **match}


def _node_term(rng, nodes):
    if maybe(rng, 0.15):
        operator = rng.choice(["In", "NotIn"])
        field = k8s.node_term("metadata.name", operator, rng.choice(nodes))
        return {"matchFields": field["matchExpressions"]}
    choices = [
        (k8s.ZONE, "In", *rng.sample(ZONES, 2)),
        (k8s.ZONE, "NotIn", rng.choice(ZONES)),
        (RACK, rng.choice(["Gt", "Lt"]), "2"),
        ("disk", rng.choice(["Exists", "DoesNotExist"])),
    ]
    terms = [k8s.node_term(*choice) for choice in rng.sample(choices, rng.choice([1, 1, 2]))]
    return {"matchExpressions": [term["matchExpressions"][0] for term in terms]}


def _node_affinity(rng, nodes):
    def preference():
        return {"weight": rng.randint(1, 100), "preference": _node_term(rng, nodes)}

    terms = some(rng, 0.2, lambda: _node_term(rng, nodes))
    required = {REQUIRED: {"nodeSelectorTerms": terms}} if terms else {}
    return required | {PREFERRED: some(rng, 0.3, preference)}


def _selector(rng, app):
    """Return `labelSelector`, which may be empty or absent."""
    if maybe(rng, 0.1):
        return rng.choice([{}, {"labelSelector": {}}])
    if maybe(rng, 0.25):
        operator = rng.choice(["In", "NotIn"])
        return {"labelSelector": k8s.node_term("app", operator, *rng.sample(APPS, 2))}
    return {"labelSelector": {"matchLabels": {"app": app if maybe(rng, 0.6) else rng.choice(APPS)}}}


def _spread(rng, app, key, hard):
    constraint = _selector(rng, app) | {
        "topologyKey": key,
        "maxSkew": rng.choice([1, 1, 2]),
        "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
    }
    options = {
        "nodeAffinityPolicy": "Ignore",
        "nodeTaintsPolicy": "Honor",
        "minDomains": hard and rng.randint(2, 4),
        "matchLabelKeys": "labelSelector" in constraint and ["track", "absent"],
    }
    return constraint | {key: value for key, value in options.items() if value and maybe(rng, 0.3)}


def _pod_term(rng, app):
    term = _selector(rng, app) | {"topologyKey": rng.choice(KEYS)}
    if maybe(rng, 0.15):
        term["namespaces"] = rng.choice([["other"], ["default", "other"]])
    if maybe(rng, 0.15):
        term["namespaceSelector"] = rng.choice([{}, {"matchLabels": {"team": rng.choice("ab")}}])
    if "labelSelector" in term and maybe(rng, 0.2):
        term[rng.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["track"]
    return term


def _pod_affinity(rng, app, chance):
    def preference():
        return {"weight": rng.randint(1, 100), "podAffinityTerm": _pod_term(rng, app)}

    required = some(rng, chance, lambda: _pod_term(rng, app))
    return {REQUIRED: required, PREFERRED: some(rng, 0.2, preference)}
