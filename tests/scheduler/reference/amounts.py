"""What a pod requests, one resource at a time."""

SCORING_DEFAULTS = {"cpu": 100, "memory": 200 * 2**20 * 1000}


def amount(pod, resource, scoring=False):
    """Return millicores or whole units. `scoring` fills in what containers leave out."""
    spec = pod.spec

    def of(container, resizable=True):
        asked = container.milli_requests.get(resource)
        status = next((each for each in pod.statuses if each.name == container.name), None)
        stated = [asked]
        if resizable and status and status.milli_requests is not None:
            stated = [status.milli_requests.get(resource), status.milli_allocated.get(resource)]
            if not any(condition.reason == "Infeasible" for condition in pod.resizing):
                stated.append(asked)
        default = SCORING_DEFAULTS[resource] if scoring else 0
        return max((each for each in stated if each is not None), default=default)

    def sidecars(containers):
        return sum(of(container) for container in containers if container.sidecar)

    running = sum(map(of, spec.containers)) + sidecars(spec.init_containers)
    startup = [
        of(container, resizable=False) + sidecars(spec.init_containers[:position])
        for position, container in enumerate(spec.init_containers)
        if not container.sidecar
    ]
    total = max([running, *startup])
    if resource in ("cpu", "memory") or resource.startswith("hugepages-"):
        total = spec.pod_milli_requests.get(resource, total)
    total += spec.milli_overhead.get(resource, 0)
    return total if resource == "cpu" else -(-total // 1000)


def used(world, node, resource, scoring=False):
    return sum(amount(pod, resource, scoring) for pod in world.on(node))


def resources_named(pod):
    containers = pod.spec.containers + pod.spec.init_containers
    named = {resource for container in containers for resource in container.milli_requests}
    return named | {*pod.spec.pod_milli_requests, *pod.spec.milli_overhead}
