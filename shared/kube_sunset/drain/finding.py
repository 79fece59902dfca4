"""What a rule has against a pod, in a form that its replicas share."""

from dataclasses import dataclass
from datetime import datetime

from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code, ObjectRef, Reason


@dataclass(frozen=True)
class Finding:
    code: Code
    # Completes "Pod NAMESPACE/NAME ...".
    text: str
    # What must change, if that is not the pod itself.
    object: ObjectRef | None = None
    until: datetime | None = None

    def about(self, pod: Pod) -> Reason:
        return Reason(
            code=self.code,
            message=f"Pod {pod.key} {self.text}.",
            object=self.object or ObjectRef(kind="Pod", namespace=pod.namespace, name=pod.name),
            pod=pod.key,
            until=self.until,
        )
