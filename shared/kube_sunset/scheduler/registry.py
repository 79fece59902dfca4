"""The plugins of the default profile, in the order in which upstream filters.

NodeUnschedulable and the two resource plugins apply to every pod alike, so the kernel has them
built in. The weights of the scores are in kernel/score.c.
"""

from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.plugins.dynamic_resources import DynamicResources
from kube_sunset.scheduler.plugins.image_locality import ImageLocality
from kube_sunset.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from kube_sunset.scheduler.plugins.node_affinity import NodeAffinity
from kube_sunset.scheduler.plugins.node_name import NodeName
from kube_sunset.scheduler.plugins.node_ports import NodePorts
from kube_sunset.scheduler.plugins.node_volume_limits import NodeVolumeLimits
from kube_sunset.scheduler.plugins.pod_topology_spread import PodTopologySpread
from kube_sunset.scheduler.plugins.taint_toleration import TaintToleration
from kube_sunset.scheduler.plugins.volume_binding import VolumeBinding
from kube_sunset.scheduler.plugins.volume_restrictions import VolumeRestrictions
from kube_sunset.scheduler.plugins.volume_zone import VolumeZone

PLUGINS: tuple[type[Plugin], ...] = (
    NodeName,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    DynamicResources,
    ImageLocality,
)
