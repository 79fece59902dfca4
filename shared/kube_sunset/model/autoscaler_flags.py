"""The flags of Cluster Autoscaler that the backtest models. No other is read or stored."""

import re
from collections.abc import Iterable, Iterator

from kube_sunset.model.duration import parse_duration

EXPANDERS = ("random", "most-pods", "least-waste", "least-nodes", "price", "priority", "grpc")
# Stands for a value that only the running pod knows, such as $(THRESHOLD).
UNKNOWN = "unknown"

_SWITCH = re.compile(r"true|false")
_SHARE = re.compile(r"1(\.0*)?|0?\.[0-9]{1,17}|0\.?")
_COUNT = re.compile(r"[1-9][0-9]{0,8}")
_TIME = re.compile(r"0|([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}")
_EXPANDER = re.compile(rf"({'|'.join(EXPANDERS)})(,({'|'.join(EXPANDERS)}))*")
_EXPECTED = {
    _SWITCH: "true or false",
    _SHARE: "a share from 0 to 1, such as 0.75",
    _COUNT: "a whole number above 0",
    _TIME: "a duration such as 10m",
    _EXPANDER: f"some of {', '.join(EXPANDERS)}, with commas between them",
}
# Each with its form, and its default in version 1.36.
FLAGS = {
    "balance-similar-node-groups": (_SWITCH, "false"),
    "expander": (_EXPANDER, "least-waste"),
    "expendable-pods-priority-cutoff": (re.compile(r"-?[0-9]{1,10}"), "-10"),
    "ignore-daemonsets-utilization": (_SWITCH, "false"),
    "max-drain-parallelism": (_COUNT, "1"),
    "max-nodes-total": (re.compile(r"[0-9]{1,9}"), "0"),
    "max-scale-down-parallelism": (_COUNT, "10"),
    "scale-down-delay-after-add": (_TIME, "10m"),
    "scale-down-delay-after-delete": (_TIME, "0"),
    "scale-down-delay-type-local": (_SWITCH, "false"),
    "scale-down-enabled": (_SWITCH, "true"),
    "scale-down-gpu-utilization-threshold": (_SHARE, "0.5"),
    "scale-down-unneeded-time": (_TIME, "10m"),
    "scale-down-utilization-threshold": (_SHARE, "0.5"),
    "skip-nodes-with-custom-controller-pods": (_SWITCH, "true"),
    "skip-nodes-with-local-storage": (_SWITCH, "true"),
    "skip-nodes-with-system-pods": (_SWITCH, "true"),
}
_GO_SWITCHES = {"1": "true", "t": "true", "0": "false", "f": "false"}


def checked_value(name: str, text: str) -> str:
    """Return a flag's value in its plain form. Raise ValueError if the flag would not take it."""
    form, value = FLAGS[name][0], text.strip().strip("\"'").lower()
    value = _GO_SWITCHES.get(value, value) if form is _SWITCH else value
    if not form.fullmatch(value):
        raise ValueError(f"expected {_EXPECTED.get(form, 'a whole number')}")
    if form is _TIME:
        parse_duration(value)
    return value


def stated_flags(command: Iterable[object]) -> Iterator[tuple[str, str]]:
    """Read a container's command and arguments, which may be one line for a shell."""
    words = [word.strip("\"'") for part in command for word in str(part).split()]
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and (name := name.replace("_", "-")) in FLAGS:
            alone = "true" if FLAGS[name][0] is _SWITCH else following
            try:
                yield name, checked_value(name, value if equals else alone)
            except ValueError:
                yield name, UNKNOWN
