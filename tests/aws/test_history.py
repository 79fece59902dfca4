import io
import shlex
import time

from kube_sunset.aws.account import Account
from kube_sunset.aws.bucket import Bucket
from kube_sunset.serverless.fleet import parse_target
from kube_sunset.serverless.gathering import stored_policy
from kube_sunset.serverless.histories import prometheus_of
from kube_sunset.serverless.settings import AnalyzeSettings
from kube_sunset.service.history_file import parse_history
from tests.aws.rig.loopback import Reply, Server
from tests.support.prometheus import write_series


def latest_run(stack):
    """Not from a listing: the runs of earlier tests can fill its first page."""
    *_, path = (call.path for call in stack.gateway.calls if call.path.endswith("/plan.json"))

    def read(name):
        return stack.read(path.split("/", 2)[2].replace("plan.json", name))

    assert "history.zip" in shlex.split(read("reproduce.txt").decode())
    return parse_history(io.BytesIO(read("history.zip")), "stored", usage=True), read(
        "config.toml"
    ).decode()


def test_with_no_prometheus_the_runs_are_the_history(stack):
    stack.run()
    history, _ = latest_run(stack)
    assert (history.source, history.observed.sum(), history.replicas.any()) == ("runs", 1, True)
    assert "0.0 days of this stack's own runs" in history.warnings[0]


def test_a_run_reads_prometheus_and_is_stored_without_it(stack, prometheus, items):
    values = {int(time.time()) - 600: 1}
    owner = {"namespace": "x", "pod": "p", "owner_kind": "DaemonSet", "owner_name": "agent"}
    node = next(each["metadata"]["name"] for each in items if each["kind"] == "Node")
    used = ("container_memory_working_set_bytes", {"namespace": "x", "pod": "p", "container": "c"})
    series = (used, ("kube_pod_owner", owner), ("kube_node_info", {"node": node}))
    write_series(
        prometheus, [(name, labels | {"cluster": "shop"}, values) for name, labels in series]
    )
    source = f"prometheus = '{prometheus}'\nselector = 'cluster=\"shop\"'\ndays = 1"
    stack.write("config/policy.toml", f"[history]\n{source}")
    stack.run()
    history, config = latest_run(stack)
    assert (history.source, history.workloads[0].name) == ("prometheus", "agent")
    assert [each.name for each in history.containers] == ["c"]
    assert prometheus not in config


def test_a_refusing_prometheus_fails_the_run_and_no_advice_goes_out(stack):
    class Refusing(Server):
        def reply(self, _):
            return Reply(403)

    with Refusing() as server:
        stack.write("config/policy.toml", f"[history]\nprometheus = '{server.url}'")
        stack.fire_schedule()
        assert stack.settle().messages == []
    assert stack.failed
    assert "answered 403" in stack.log.read_text()


def test_the_parameters_are_defaults_and_the_secret_goes_to_their_url_only(prometheus, monkeypatch):
    asked = []
    monkeypatch.setattr(Bucket, "get", lambda *_: None)
    monkeypatch.setattr(Account, "secret", lambda _, name: asked.append(name) or '{"token": "t"}')
    settings = AnalyzeSettings.model_construct(
        aws_region="us-east-1",
        bucket_name="bucket",
        demand="now",
        policy="history.days = 3",
        prometheus=prometheus,
        prometheus_selector='cluster="$CLUSTER"',
        prometheus_secret_name="login",
    )
    policy = stored_policy(settings, parse_target("prod", "123456789012", "us-east-1"))
    source = policy.history
    assert (policy.plan.demand, source.selector, source.days) == ("now", 'cluster="prod"', 3)
    assert "t" in prometheus_of(settings, source, None).secrets
    prometheus_of(settings, source.model_copy(update={"prometheus": f"{prometheus}/other"}), None)
    assert asked == ["login"]
