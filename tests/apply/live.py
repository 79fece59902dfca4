"""Runs the command line against the test control plane, as a person would."""

import subprocess
import sys

from typer.testing import CliRunner

from kube_sunset.cli.app import run
from kube_sunset.kube.leases import NAME, NAMESPACE
from kube_sunset.model.node import CORDONED_BY
from tests.support.api import is_ready, owner, url, wait
from tests.support.data import CATALOG

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{NAME}"
HOLD = "example.com/hold"


def _arguments(plane, given):
    access = () if "--kubeconfig" in given else ("--kubeconfig", plane.kubeconfig)
    prices = () if given[0] == "uncordon" else ("--catalog", CATALOG)
    return [*map(str, [*given, *access, *prices])]


def cli(plane, *arguments, answers=""):
    """Run in this process, which spares each run the import of the Kubernetes client."""
    with CliRunner().isolation(input=answers) as (stdout, stderr, _):
        code = run(_arguments(plane, arguments))
        printed = (stream.getvalue().decode() for stream in (stdout, stderr))
        return subprocess.CompletedProcess(arguments, code, *printed)


def start(plane, *arguments):
    command = [sys.executable, "-m", "kube_sunset", *_arguments(plane, arguments)]
    return subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def read_until(process, text):
    printed = ""
    while text not in printed:
        line = process.stdout.readline()
        assert line, printed + process.stderr.read()
        printed += line
    return printed


def saved(plan, folder):
    (folder / "plan.json").write_text(plan.model_dump_json())
    return folder / "plan.json"


def cordoned(plane):
    nodes = plane.list("Node")
    return {node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")}


def workload_pods(plane):
    return [pod for pod in plane.list("Pod") if owner(pod).get("kind") != "DaemonSet"]


def hosts(plane):
    """Return the node of each pod that is not a DaemonSet's, or None if it is not Ready."""
    pods = workload_pods(plane)
    return sorted((pod["spec"]["nodeName"] if is_ready(pod) else None for pod in pods), key=str)


def hold(plane, pod_name):
    """Keep a pod from finishing its termination, which catches `apply` in the middle of a step."""
    plane.must("PATCH", url("Pod", "default", pod_name), {"metadata": {"finalizers": [HOLD]}})


def await_held(plane, pod_name):
    path = url("Pod", "default", pod_name)
    assert wait(lambda: "deletionTimestamp" in plane.must("GET", path)["metadata"], 60, 0.05)


def release(plane, pod_name):
    plane.must("PATCH", url("Pod", "default", pod_name), {"metadata": {"finalizers": None}})


def evicted(plane):
    return [pod["metadata"]["name"] for pod in plane.gone]


def marked(plane):
    """The nodes with a taint or an annotation of a run that has not ended."""
    return {
        node["metadata"]["name"]
        for node in plane.list("Node")
        if CORDONED_BY in node["metadata"].get("annotations", {})
        or any("kube-sunset" in each["key"] for each in node["spec"].get("taints", []))
    }


def scale(plane, name, replicas, kind="ReplicaSet"):
    plane.must("PATCH", url(kind, "default", name), {"spec": {"replicas": replicas}})


def shorten_lease(plane):
    """Spare a test the wait for a killed run's Lease to expire."""
    plane.must("PATCH", LEASE, {"spec": {"leaseDurationSeconds": 1}})
