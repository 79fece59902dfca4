"""Why a node stays. Codes are stable: add new ones, and never rename or reuse one."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document

Verdict = Literal["retire", "keep", "blocked", "waiting"]


class Code(StrEnum):
    """Each code has the verdict that it leads to, and its meaning."""

    verdict: Verdict
    meaning: str

    def __new__(cls, value: str, verdict: Verdict, meaning: str) -> "Code":
        member = str.__new__(cls, value)
        member._value_ = value
        member.verdict = verdict
        member.meaning = meaning
        return member

    CONTROL_PLANE = "ControlPlaneNode", "blocked", "The node runs the control plane."
    NOT_EC2 = "NotAnEC2Node", "blocked", "The node is a Fargate or hybrid node."
    NO_GROUP = "NoNodeGroup", "blocked", "The node's group, or that group's size, is unknown."
    GROUP_MINIMUM = "NodeGroupMinSizeReached", "blocked", "The group is at its minimum size."
    STATIC_POOL = "StaticNodePool", "blocked", "The NodePool replaces each node that is deleted."
    POOL_BUDGET = "NodePoolBudget", "blocked", "The NodePool's budget allows no disruption."
    BEING_DELETED = "CurrentlyBeingDeleted", "blocked", "Something else is removing the node."
    DISABLED = "ScaleDownDisabled", "blocked", "An autoscaler's opt-out is set on the node."
    UNREADY_DISABLED = "ScaleDownUnreadyDisabled", "blocked", "Unready nodes are set to stay."
    UNEXPECTED = "UnexpectedError", "blocked", "The node reports no allocatable cpu or memory."
    NO_CONTROLLER = "ControllerNotFound", "blocked", "A pod's controller no longer exists."
    MIN_REPLICAS = "MinReplicasReached", "blocked", "A pod's controller has too few replicas."
    NOT_REPLICATED = "NotReplicated", "blocked", "No known controller would recreate a pod."
    SYSTEM_POD = "UnmovableKubeSystemPod", "blocked", "A young kube-system pod has no budget."
    NOT_SAFE = "NotSafeToEvictAnnotation", "blocked", "A pod is annotated as not safe to evict."
    DO_NOT_DISRUPT = "DoNotDisrupt", "blocked", "A pod has Karpenter's do-not-disrupt annotation."
    LOCAL_STORAGE = "LocalStorageRequested", "blocked", "A pod keeps data on the node's disk."
    BUDGET = "NotEnoughPdb", "blocked", "The eviction API would refuse a pod."
    ONLY_REPLICA = "OnlyReadyReplica", "blocked", "An eviction would be a forbidden outage."
    NOT_MODELLED = "NotModelled", "blocked", "A pod's scheduling cannot be predicted."
    PINNED = "PinnedToNode", "blocked", "A pod's successor could return to the cordoned node."
    OUT_OF_ORDER = "EarlierReplicaNotReady", "blocked", "A StatefulSet would not recreate a pod."
    VOLUME = "VolumeUnavailable", "blocked", "A pod's volume is absent or cannot follow it."
    JOB_FAILS = "JobWouldFail", "blocked", "A Job has no retry left for an evicted pod."
    FATAL = "EndsApplication", "blocked", "A pod's eviction would end its application."
    NOT_ADMITTED = "SuccessorNotAdmitted", "blocked", "A quota or LimitRange would refuse a pod."
    NO_DRIVER = "VolumeDriverMissing", "blocked", "A pod could land where its CSI driver is not."
    LOCAL_VOLUME = "LocalVolumeBound", "blocked", "A bound volume exists only on the node."
    UNREADABLE = "KindNotReadable", "blocked", "A kind that the decision needs was not listed."
    BUSY = "NotUnderutilized", "keep", "The node is above the utilisation threshold."
    NO_PLACE = "NoPlaceToMovePods", "keep", "A pod fits on no other node that stays."
    ROOM_NEEDED = "RoomNeeded", "keep", "The pods that move need this node's room."
    PENDING_POD = "PendingPodArriving", "keep", "A Pending pod is about to land on the node."
    SURVIVAL = "KeptForSurvival", "keep", "The room is needed to survive a lost node or zone."
    GROWTH = "KeptForGrowth", "keep", "The room is needed by pods that a VPA will enlarge."
    PEAK = "KeptForPeak", "keep", "The room is needed when demand is at its peak."
    ROLLOUT = "KeptForRollout", "keep", "The room is needed for a workload to roll out."
    RETURNING = "KeptForReturningPods", "keep", "A dead node's pods will need the room."
    HEADROOM = "KeptForHeadroom", "keep", "The room is the headroom that was asked for."
    PAID_FOR = "AlreadyPaidFor", "keep", "A commitment pays for the node, used or not."
    LAST_IN_ZONE = "LastNodeInZone", "keep", "A swap may not take a zone away from a group."
    LAST_NODE = "LastNode", "keep", "The last node of a cluster is never retired."
    EVICTION_LIMIT = "EvictionLimitReached", "keep", "Draining it would pass the eviction limit."
    GIVEN_BACK = "GivenBack", "keep", "A Pending pod needed the node while it was cordoned."
    UNCORDONED = "UncordonedByHand", "keep", "Someone lifted the cordon during the drain."
    STALLED = "DrainStalled", "keep", "An eviction was denied, or a wait ran out."
    NOT_CHECKED = "FailedFinalCheck", "keep", "Retiring it did not pass the final check."
    CUT_SHORT = "SearchCutShort", "keep", "The deadline came before the node was judged."
    COOL_DOWN = "RecentScalingEvent", "waiting", "A scaling event's cool-down is running."
    POOL_SCHEDULE = "NodePoolBudgetSchedule", "waiting", "A NodePool's budget is closed for now."
    STARTING = "NodeStarting", "waiting", "The node is still starting, for pods that wait for it."
    PROTECTED = "ProtectedForAWhile", "waiting", "A do-not-disrupt duration is running."
    UNNEEDED_CLOCK = "NotUnneededLongEnough", "waiting", "The node is on the unneeded clock."
    UNREADY_CLOCK = "NotUnreadyLongEnough", "waiting", "The node is on the unready clock."
    ON_COMPLETION = "BlockedByOnCompletionPod", "waiting", "A pod must finish first."
    SHUTTING_DOWN = "PodShuttingDown", "waiting", "A pod is still within its grace period."
    WITH_OTHERS = "WaitingForOtherNodes", "waiting", "It can go only with nodes that still wait."
    PARALLELISM = "ParallelismLimitReached", "waiting", "Other nodes go first."


class ObjectRef(Document):
    kind: str
    name: str
    namespace: str | None = None

    def __str__(self) -> str:
        return (
            f"{self.kind} {self.namespace}/{self.name}"
            if self.namespace
            else f"{self.kind} {self.name}"
        )


class Reason(Document):
    code: Code
    message: str
    object: ObjectRef | None = Field(default=None, description="What to change to lift it.")
    pod: str | None = Field(default=None, description="`namespace/name` of the pod concerned.")
    until: datetime | None = Field(default=None, description="When it lifts by itself.")
