"""A real Kubernetes control plane on loopback.

etcd, kube-apiserver, kube-scheduler and kube-controller-manager are the upstream binaries.
No container runs: see `kubelets`.
"""

import base64
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import loading, objects
from tests.support.api import Client, condition, owner, url_of, wait
from tests.support.authenticator import Authenticator
from tests.support.kubelets import Kubelets
from tests.support.tools import tool

CONTROLLERS = "replicaset,statefulset,daemonset,disruption,serviceaccount"
# Collecting garbage less often spends memory to save processor time.
_GO = {"GOGC": "800", "GOMEMLIMIT": "2GiB"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ControlPlane(Client):
    """A context manager, and a client with every right: `load` objects, then `run`."""

    def __init__(self):
        self.dir = Path(tempfile.mkdtemp(prefix="control-plane-"))
        super().__init__(free_port(), self.dir / "apiserver.crt", secrets.token_hex(16))
        self.endpoint = f"https://127.0.0.1:{self.port}"
        self._servers = ExitStack()
        self._controllers = ExitStack()

    def __enter__(self):
        with ExitStack() as self._servers:
            self._servers.callback(shutil.rmtree, self.dir)
            self._servers.callback(self.pool.shutdown)
            self._start_api_server()
            self._servers = self._servers.pop_all()
        return self

    def __exit__(self, *_):
        with self._servers:
            self._controllers.close()

    def load(self, items):
        loading.load(self, items)

    def run(self, controllers=CONTROLLERS):
        """Start the kubelets, the scheduler and the controllers, and wait for them.

        From then on `pods` has every pod by UID, `born` the UIDs of new pods, and `gone` the
        deleted pods.
        """
        self._kubelets = kubelets = Kubelets(self)
        self.observers = kubelets.observers
        self.pods, self.born, self.gone = kubelets.pods, kubelets.born, kubelets.gone
        self._controllers.callback(kubelets.stop)
        kubelets.start()
        self.start_scheduler()
        self._spawn(
            self._controllers,
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={controllers}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
        )
        self._await_controllers()

    def start_scheduler(self, *flags, **settings):
        """Start only the scheduler, with these fields in its configuration. Return its log."""
        config = self.dir / "scheduler.json"
        defaults = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 1000, "burst": 1000},
        }
        config.write_text(json.dumps(defaults | settings))
        flags = (f"--config={config}", "--secure-port=0", *flags)
        return self._spawn(self._controllers, "kube-scheduler", *flags)

    def reset(self):
        """Stop what `run` started and delete what was added, which is quicker than a new plane."""
        self._controllers.close()
        self._authenticator.judges.clear()
        # In etcd, so that no kind is missed and no finalizer keeps an object for the next test.
        while added := self._keys() - self._built_in:
            self._etcd("txn", success=[{"request_delete_range": {"key": key}} for key in added])

    @contextmanager
    def api_server_down(self, *, events=False):
        """Kill the API server of a running plane, and start another, which may serve Events."""
        self._kubelets.pause()
        self._api_server.close()
        yield
        self._spawn_api_server(events=events)
        self._kubelets.resume()

    def await_scheduler(self):
        """Wait until the scheduler has seen which nodes there are, and which are cordoned.

        It counts both in its answer to a pod that fits nowhere.
        """
        nodes = self.list("Node")
        cordoned = sum(bool(node["spec"].get("unschedulable")) for node in nodes)
        probe = objects.pod(
            "probe", None, namespace="kube-public", nodeSelector={"no-such": "node"}
        )

        def has_seen():
            uid = self.create(probe)["metadata"]["uid"]
            answer = wait(lambda: condition(self.pods.get(uid, {}), "PodScheduled"), 60, 0.002)
            self.must("DELETE", url_of(probe))
            wait(lambda: uid not in self.pods, 60, 0.002)
            self.born.remove(uid)
            self.gone.remove(next(each for each in self.gone if each["metadata"]["uid"] == uid))
            counts = (r"0/(\d+) nodes", r"(\d+) node\(s\) were unschedulable")
            seen = [sum(map(int, re.findall(each, answer["message"])[:1])) for each in counts]
            return seen == [len(nodes), cordoned]

        if not wait(has_seen, 60):
            raise RuntimeError("the scheduler did not catch up with the nodes")

    def token_for(self, user, groups=()):
        """Return a token with only the rights that RBAC gives this user and these groups."""
        return self._authenticator.issue(user, groups)

    def accept_tokens(self, judge):
        """Let `judge(token)` name the `(user, groups)` of other tokens, or return None."""
        self._authenticator.judges.append(judge)

    def kubeconfig_for(self, user, groups=()):
        cluster = {"server": self.endpoint, "certificate-authority": str(self.ca_file)}
        token = self.token_for(user, groups)
        return self._write_kubeconfig(f"kubeconfig-{token}", cluster, {"token": token})

    def _etcd(self, operation, **body):
        reply = urllib3.request("POST", f"{self._etcd_url}/v3/kv/{operation}", json=body)
        assert reply.status == 200, reply.data
        return reply.json()

    def _keys(self):
        first, end = (base64.b64encode(key).decode() for key in (b"/registry/", b"/registry0"))
        found = self._etcd("range", key=first, range_end=end, keys_only=True)
        return {each["key"] for each in found["kvs"]}

    def _write_kubeconfig(self, name, cluster, user):
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        (self.dir / name).write_text(json.dumps(config))
        return self.dir / name

    def _spawn(self, stack, program, *flags):
        log = self.dir / f"{program}.log"
        with log.open("wb") as out:
            process = subprocess.Popen(
                [tool(program), *flags], stdout=out, stderr=out, env=os.environ | _GO
            )
        stack.callback(process.wait)
        stack.callback(process.kill)
        return log

    def _await_controllers(self):
        """Wait until a ReplicaSet gets a pod, and the scheduler has an answer for it."""
        probe = objects.workload("probe", [None], nodeSelector={"no-such": "node"})[0]
        uid = self.create(probe)["metadata"]["uid"]

        def probes():
            return [pod for pod in [*self.pods.values()] if owner(pod).get("uid") == uid]

        if not wait(lambda: any(condition(pod, "PodScheduled") for pod in probes()), 180):
            raise RuntimeError("the scheduler or the controllers did not start")
        self.must("PATCH", url_of(probe), {"spec": {"replicas": 0}})
        if not wait(lambda: not probes(), 60):
            raise RuntimeError("the ReplicaSet controller did not scale down")
        self.must("DELETE", url_of(probe))
        self.born.clear()
        self.gone.clear()

    def _start_api_server(self):
        self._authenticator = Authenticator()
        self._servers.callback(self._authenticator.stop)
        self._write_kubeconfig("webhook", {"server": self._authenticator.url}, {})
        cluster = {"server": self.endpoint, "certificate-authority": str(self.ca_file)}
        self.kubeconfig = self._write_kubeconfig("kubeconfig", cluster, {"token": self.token})
        key, tokens = self.dir / "service-accounts.key", self.dir / "tokens.csv"
        key.write_bytes(_private_key())
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._etcd_url = client
        self._spawn(
            self._servers,
            "etcd",
            f"--data-dir={self.dir / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            "--unsafe-no-fsync",
            "--max-txn-ops=100000",
        )
        self._api_server = self._servers.enter_context(ExitStack())
        self._spawn_api_server(events=False)
        self._built_in = self._keys()

    def _spawn_api_server(self, *, events):
        key, tokens, webhook = (
            self.dir / name for name in ("service-accounts.key", "tokens.csv", "webhook")
        )
        log = self._spawn(
            self._api_server,
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--cert-dir={self.dir}",
            f"--secure-port={self.port}",
            f"--token-auth-file={tokens}",
            f"--authentication-token-webhook-config-file={webhook}",
            "--authentication-token-webhook-version=v1",
            "--authentication-token-webhook-cache-ttl=0s",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            # Few tests read events, and each pod that moves would cause several.
            f"--runtime-config=/v1/events={str(events).lower()},events.k8s.io/v1=false",
            "--enable-priority-and-fairness=false",
            "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection",
        )
        if not wait(self._is_up, 180, 0.05):
            raise RuntimeError(f"kube-apiserver did not start:\n{log.read_text()[-2000:]}")

    def _is_up(self):
        # The server makes its own namespaces and Service a moment after it says it is ready.
        spaces = ("kube-system", "kube-public", "kube-node-lease", "default/services/kubernetes")
        paths = ("/readyz", *(f"/api/v1/namespaces/{name}" for name in spaces))
        try:
            return all(self.call("GET", path)[0] == 200 for path in paths)
        except OSError:
            return False


def _private_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
