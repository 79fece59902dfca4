"""Whatever a release offered still exists, and whatever it stored still opens whole."""

import gzip
import json
import shutil
import tomllib
import zlib
from base64 import b64decode
from datetime import datetime

import pytest
from moto import mock_aws

from kube_sunset.aws.account import Account
from kube_sunset.aws.table import DynamoTable, Lease
from kube_sunset.cli.app import run
from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.cloud import CloudFacts
from kube_sunset.model.messages import MESSAGE, WatchedCluster
from kube_sunset.serverless.journal import Journal
from kube_sunset.serverless.scaling_events import read_scaling_events
from kube_sunset.service.catalog_file import read_catalog
from kube_sunset.service.config_file import read_policy
from kube_sunset.service.stored_files import read_plan, read_state
from tests.releases.record import RELEASES, interface

READERS = {
    "plan.json": read_plan,
    "state.json": read_state,
    "clocks.json": read_state,
    "catalog.json": read_catalog,
    "config.toml": read_policy,
    "cloud.json": lambda path: CloudFacts.model_validate_json(path.read_bytes()),
}


@pytest.fixture(params=sorted(path.parent.name for path in RELEASES.glob("*/interface.txt")))
def release(request):
    return RELEASES / request.param


def stored(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text())


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, inner in pairs for leaf in leaves(inner, (*path, key))}


def lost(written, opened):
    return leaves(written) - leaves(opened.model_dump(mode="json"))


def test_nothing_is_removed(release):
    promised = set((release / "interface.txt").read_text().splitlines())
    assert sorted(promised - interface(read_plan(release / "plan.json"))) == []


@pytest.mark.parametrize("name", READERS)
def test_a_file_opens_whole(release, name):
    assert not lost(stored(release / name), READERS[name](release / name))


def test_messages_open_whole(release):
    for message in stored(release / "messages.json"):
        assert not lost(message, MESSAGE.validate_python(message))


def test_the_snapshot_opens_whole(release):
    path = release / "snapshot.json.gz"
    cluster = read_cluster([str(path)], allow_partial=False)
    names = {each.name for each in (*cluster.nodes, *cluster.pods, *cluster.controllers)}
    items = json.loads(gzip.decompress(path.read_bytes()))["items"]
    assert names | cluster.namespace_labels.keys() == {item["metadata"]["name"] for item in items}


def test_a_stored_run_gives_its_advice_again(release, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(release, tmp_path / "run"))
    before = stored(release / "plan.json")
    flags = (
        "--snapshot snapshot.json.gz --config config.toml --catalog catalog.json "
        f"--cloud-facts cloud.json --state state.json --now {before['generated_at']} -o json"
    )
    assert run(["plan", *flags.split()]) == 0
    after = json.loads(capsys.readouterr().out)
    assert after["cost"]["hourly_before"] == before["cost"]["hourly_before"]
    # The catalogue keeps no type to swap to.
    plain = [step["retire"] for step in before["steps"] if not step["add"]]
    assert [step["retire"] for step in after["steps"]] == plain != []


@mock_aws
def test_the_table_s_records_open_whole(release):
    account, documents = Account.from_environment("us-east-1"), {}
    client, keys = account.client("dynamodb"), {"pk": "HASH", "sk": "RANGE"}
    client.create_table(
        TableName="sunset",
        KeySchema=[{"AttributeName": name, "KeyType": role} for name, role in keys.items()],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
        BillingMode="PAY_PER_REQUEST",
    )
    for item in stored(release / "table.json"):
        if "document" in item:
            packed = item["document"]["B"] = b64decode(item["document"]["B"])
            partition = item["pk"]["S"]
            documents[item["sk"]["S"].partition("#")[0]] = json.loads(zlib.decompress(packed))
        client.put_item(TableName="sunset", Item=item)
    message = stored(release / "messages.json")[0]
    table, then = DynamoTable(account, "sunset"), datetime.fromisoformat(message["generated_at"])

    journal = Journal(table, Lease(partition, "lock", "test", then))
    assert not lost(documents["state"], journal.state)
    assert not lost(documents["advice"], journal.open_advice)
    events = read_scaling_events(table, WatchedCluster(**message["cluster"]), then)
    assert [each[:2] for each in events.scalings] == [("last_scale_up", "general")]
