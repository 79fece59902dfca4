"""NodePorts: two pods on a node cannot take the same host port."""

from collections import defaultdict
from collections.abc import Sequence

from kube_sunset.model.pod import HostPort, PodSpec
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import PER_NODE, Tables

ANY_ADDRESS = "0.0.0.0"


def host_ports(spec: PodSpec) -> list[HostPort]:
    ports = [port for container in spec.containers for port in container.host_ports]
    for container in spec.init_containers:
        ports += container.host_ports if container.sidecar else ()
    return ports


class NodePorts(Plugin):
    name = "NodePorts"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._ports: dict[int, list[HostPort]] = {}
        self._users: dict[tuple[int, str], list[tuple[str, int]]] = defaultdict(list)
        for each in tables.classes:
            if ports := host_ports(each.spec):
                self._ports[each.position] = ports
                for port in ports:
                    self._users[port.port, port.protocol].append((port.ip, each.position))

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        if pods.position not in self._ports:
            return ()
        rivals = {
            rival
            for port in self._ports[pods.position]
            for ip, rival in self._users[port.port, port.protocol]
            if ip == port.ip or ANY_ADDRESS in (ip, port.ip)
        }
        return [Rule(Kind.AVOID, self.tables.group(sorted(rivals)), PER_NODE)]

    def objection(self, pods: PodClass) -> str:
        ports = " or ".join(f"{port.port}/{port.protocol}" for port in host_ports(pods.spec))
        return f"host port {ports} in use"
