"""Time the built functions: `python -m tests.aws.benchmark SNAPSHOT.json`.

It imports each handler, then runs `analyze` on the snapshot, served in pages over TLS. It exits
with 1 if an import takes a second, or the run passes the template's memory or timeout.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from tests.aws.rig.estate import make_estate
from tests.aws.rig.runtime import sam_build
from tests.aws.rig.stack import Stack

_TIMED_IMPORT = "import time; t = time.perf_counter(); import app; print(time.perf_counter() - t)"


class _Dump(msgspec.Struct):
    items: list[msgspec.Raw]


class _Kind(msgspec.Struct):
    kind: str


def import_seconds(function):
    def once():
        return float(function.python("-c", _TIMED_IMPORT, stdout=subprocess.PIPE).communicate()[0])

    return statistics.median(once() for _ in range(3))


def serve(stack, snapshot):
    """Only the nodes are decoded, to be given instances in moto."""
    raw = msgspec.json.decode(snapshot.read_bytes(), type=_Dump).items
    items = [(msgspec.json.decode(item, type=_Kind).kind, item) for item in raw]
    nodes = [msgspec.json.decode(item) for kind, item in items if kind == "Node"]
    stack.cluster.serve(make_estate(stack.client, "shop", nodes), page=10**6)
    for kind, item in items:
        if kind != "Node":
            stack.cluster.encoded[kind].append(item)
    stack.watch("shop")


def timed_run(stack, title):
    """Return whether the run kept within the template's limits."""
    analyze = stack.functions["AnalyzeFunction"]
    stack.fire_schedule()
    (request,) = stack.requests()
    started, cpu_before = time.monotonic(), analyze.cpu_seconds()
    stack.deliver("AnalyzeFunction", request)
    seconds, cpu = time.monotonic() - started, analyze.cpu_seconds() - cpu_before
    inbox, limits = stack.settle(), analyze.properties
    assert not stack.failed, stack.log.read_text()[-6000:]
    print(
        f"analyze, {title}: {seconds:.0f} s of {limits['Timeout']} ({cpu:.0f} s of its own CPU), "
        f"{analyze.peak_mib():,.0f} MiB of {limits['MemorySize']:,}"
    )
    for message in inbox.messages:
        cut = " The search was cut short." if message.get("cut_short") else ""
        print(f"  {message['kind']}, {len(json.dumps(message)):,} bytes: {message['summary']}{cut}")
    for mail in inbox.mails:
        print(f"  e-mail of {len(mail.text.splitlines())} lines")
    return seconds < limits["Timeout"] and analyze.peak_mib() < limits["MemorySize"]


def main(snapshot):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Stack(folder, sam_build(folder / "build")) as stack:
            imports = {name: import_seconds(each) for name, each in stack.functions.items()}
            for name, seconds in imports.items():
                print(f"import {name}: {seconds:.2f} s")
            serve(stack, snapshot)
            runs = [timed_run(stack, "first run"), timed_run(stack, "re-checking its advice")]
    return 0 if all(runs) and max(imports.values()) < 1 else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
