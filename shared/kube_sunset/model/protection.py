"""Karpenter's do-not-disrupt annotation, which nodes and pods alike may have."""

from dataclasses import dataclass
from datetime import datetime

from kube_sunset.model.duration import after, parse_duration, time_text
from kube_sunset.model.frozen import Labels

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


@dataclass(frozen=True)
class Protection:
    # Completes "The node ..." or "The pod ...".
    text: str
    # None if it does not run out.
    until: datetime | None = None


def protection(annotations: Labels, start: datetime | None, now: datetime) -> Protection | None:
    """Return the protection in force. A value that cannot be read protects, to be safe."""
    value = annotations.get(DO_NOT_DISRUPT, "")
    if value.lower() in ("", "false"):
        return None
    annotated = f"is annotated {DO_NOT_DISRUPT}={value}"
    if value.lower() == "true":
        return Protection(annotated)
    try:
        until = after(start or now, parse_duration(value))
    except ValueError:
        return Protection(f"{annotated}, which is neither true, false nor a duration")
    if until <= now:
        return None
    return Protection(f"{annotated}, which protects it until {time_text(until)}", until)
