"""An evicted pod is not moved: its controller makes a new one from the template."""

from msgspec.structs import replace

from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.pod import Container, Pod, PodSpec
from kube_sunset.model.workloads import Controller

REVISION_LABEL = "controller-revision-hash"


def successor_spec(pod: Pod, controller: Controller | None) -> PodSpec:
    """Return the spec of the pod that will replace this one.

    Webhooks add to a template, and only the pod shows what. A resize or an edit of the template
    shows only in the template. So the successor asks for the larger of the two.
    """
    spec = pod.spec
    template = controller.template if controller else None
    if controller is None or template is None or template is spec or pod.is_daemon:
        return spec
    containers = _raised(spec.containers, template.containers)
    init_containers = _raised(spec.init_containers, template.init_containers)
    revision = pod.labels.get(REVISION_LABEL)
    if revision and controller.update_revision not in ("", revision):
        # Admission sets the last two, so a template never has them.
        spec = replace(template, priority=spec.priority, milli_overhead=spec.milli_overhead)
        # One class stands for both, and until it moves the old pod repels by its own terms.
        repels = dict.fromkeys(template.anti_affinity + pod.spec.anti_affinity)
        spec = replace(spec, anti_affinity=tuple(repels))
    elif (
        containers is spec.containers
        and init_containers is spec.init_containers
        and template.node_selector.items() <= spec.node_selector.items()
        and (template.required_nodes is None or spec.required_nodes is not None)
        and len(template.anti_affinity) <= len(spec.anti_affinity)
        and len(template.affinity) <= len(spec.affinity)
        and len(template.spread) <= len(spec.spread)
    ):
        return spec
    return replace(
        spec,
        containers=containers,
        init_containers=init_containers,
        node_selector=FrozenMap({**spec.node_selector, **template.node_selector}),
        required_nodes=spec.required_nodes or template.required_nodes,
        affinity=max(spec.affinity, template.affinity, key=len),
        anti_affinity=max(spec.anti_affinity, template.anti_affinity, key=len),
        spread=max(spec.spread, template.spread, key=len),
    )


def _raised(live: tuple[Container, ...], wanted: tuple[Container, ...]) -> tuple[Container, ...]:
    """Return `live` itself if the template asks for nothing more."""
    if live == wanted:
        return live
    merged = {container.name: container for container in live}
    for container in wanted:
        now = merged.setdefault(container.name, container)
        requests = dict(now.milli_requests)
        for name, amount in container.milli_requests.items():
            requests[name] = max(requests.get(name, 0), amount)
        ports = tuple(dict.fromkeys(now.host_ports + container.host_ports))
        merged[container.name] = replace(now, milli_requests=FrozenMap(requests), host_ports=ports)
    result = tuple(merged.values())
    return live if result == live else result
