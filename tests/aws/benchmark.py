"""Time the built functions: `python -m tests.aws.benchmark SNAPSHOT.json`.

It imports each handler, then runs `analyze` on the snapshot, served in pages over TLS. It exits
with 1 if an import takes a second, the run passes the template's memory or timeout, or an
interruption's batch comes too late.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from tests.aws.rig.billing import Billing
from tests.aws.rig.estate import make_estate
from tests.aws.rig.loopback import Reply
from tests.aws.rig.runtime import sam_build
from tests.aws.rig.stack import Stack, aws_event, lambda_event

# CPU time, which other work on the machine changes least.
_TIMED_IMPORT = "import time; t = time.thread_time(); import app; print(time.thread_time() - t)"
_OURS = {"ResourceType": "instance", "Tags": [{"Key": "eks:cluster-name", "Value": "shop"}]}
_NOTICE_SECONDS = 120


class _Dump(msgspec.Struct):
    items: list[msgspec.Raw]


class _Kind(msgspec.Struct):
    kind: str


class _ClonedInstances(Billing):
    """Describes each instance as moto does its one, since it cannot launch thousands."""

    def __init__(self, ec2):
        super().__init__()
        self._id = ec2.run_instances(
            ImageId="ami-0", MinCount=1, MaxCount=1, TagSpecifications=[_OURS]
        )["Instances"][0]["InstanceId"]
        bodies = []
        ec2.meta.events.register(
            "after-call.*", lambda http_response, **_: bodies.append(http_response.text)
        )
        ec2.describe_instances()
        self._parts = re.split(r"(?<=<reservationSet>)|(?=</reservationSet>)", bodies[0])

    def reply(self, call):
        if call.name == "ec2:DescribeInstanceStatus":
            return Reply(200, b"<Response><instanceStatusSet/></Response>")
        if call.name != "ec2:DescribeInstances":
            return super().reply(call)
        head, reservation, tail = self._parts
        wanted = (value for key, value in call.arguments.items() if ".Value." in key)
        clones = "".join(reservation.replace(self._id, each) for each in wanted)
        return Reply(200, f"{head}{clones}{tail}".encode())


def import_seconds(function):
    def once():
        return float(function.python("-c", _TIMED_IMPORT, stdout=subprocess.PIPE).communicate()[0])

    return statistics.median(once() for _ in range(3))


def serve(stack, snapshot):
    """Only the nodes are decoded, to make their node groups in moto."""
    raw = msgspec.json.decode(snapshot.read_bytes(), type=_Dump).items
    items = [(msgspec.json.decode(item, type=_Kind).kind, item) for item in raw]
    nodes = [msgspec.json.decode(item) for kind, item in items if kind == "Node"]
    stack.cluster.serve(make_estate(stack.client, "shop", nodes, launch=False), page=10**6)
    stack.gateway.billing = _ClonedInstances(stack.client("ec2"))
    for kind, item in items:
        if kind != "Node":
            stack.cluster.encoded[kind].append(item)
    stack.watch("shop")
    return nodes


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


def timed_interruption(stack, node):
    """Return whether a batch came within the notice. It starts cold, and its delay is added."""
    detail = {"instance-id": node["spec"]["providerID"].rpartition("/")[2]}
    analyze, started = stack.sandbox("AnalyzeFunction"), time.monotonic()
    notice = aws_event("aws.ec2", "EC2 Spot Instance Interruption Warning", detail)
    stack.deliver("NodeEventsFunction", notice)
    delay = next(c.arguments["DelaySeconds"] for c in stack.gateway.calls if c.service == "sqs")
    (request,) = stack.drain(stack.template.name("UrgentQueue"))
    analyze.invoke(lambda_event("SQS", request))
    seconds = time.monotonic() - started + delay
    stack.requests()
    summary = stack.settle().message("batch")["summary"]
    print(f"interruption: {seconds:.0f} s ({analyze.cpu_seconds():.0f} s of CPU). {summary}")
    return seconds < _NOTICE_SECONDS


def main(snapshot):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Stack(folder, sam_build(folder / "build")) as stack:
            imports = {name: import_seconds(each) for name, each in stack.functions.items()}
            for name, seconds in imports.items():
                print(f"import {name}: {seconds:.2f} s of CPU")
            nodes = serve(stack, snapshot)
            runs = [timed_run(stack, "first run"), timed_run(stack, "re-checking its advice")]
            stack.gateway.calls.clear()
            runs.append(timed_interruption(stack, nodes[0]))
    return 0 if all(runs) and max(imports.values()) < 1 else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
