"""Gathering a watched cluster's situation from the cluster, AWS, the bucket and the table."""

import gzip
import tomllib
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, cast

import yaml

from kube_sunset.aws.account import Account
from kube_sunset.aws.bucket import Bucket
from kube_sunset.aws.eks import describe_endpoint, sign_token
from kube_sunset.aws.facts import read_facts
from kube_sunset.kube.client import Connection, connect_with_config, connect_with_token
from kube_sunset.kube.live import read_live
from kube_sunset.model.catalog import Catalog
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.memory import Memory
from kube_sunset.model.policy import Policy
from kube_sunset.model.situation import Situation
from kube_sunset.serverless.catalogs import catalog_key, stored_purchases
from kube_sunset.serverless.fleet import SECRET_PREFIX, Target
from kube_sunset.serverless.histories import updated_history
from kube_sunset.serverless.scaling_events import read_scaling_events
from kube_sunset.serverless.settings import AnalyzeSettings
from kube_sunset.service.catalog_file import read_catalog
from kube_sunset.service.commitments import with_purchases
from kube_sunset.service.config_file import parse_policy
from kube_sunset.service.loading import annotations_read

_STALE_AFTER_DAYS = 2


def gather(
    settings: AnalyzeSettings, target: Target, memory: Memory, now: datetime, snapshot: Path
) -> Situation:
    """Writes the stripped cluster to `snapshot`."""
    catalog, price_warnings = _stored_catalog(settings.bucket, target.region, now)
    account = settings.account_of(target)
    connection = connect_to(target, account, settings.home)
    with gzip.open(snapshot, "wb", compresslevel=1) as copy:
        situation = _read(settings, target, account, connection, memory, now, cast(BinaryIO, copy))
    cloud = situation.cloud
    cloud = cloud.model_copy(update={"warnings": (*price_warnings, *cloud.warnings)})
    situation = replace(situation, catalog=catalog, cloud=cloud)
    if situation.policy.prices.aws_commitments is not False and not situation.policy.commitments:
        situation = with_purchases(situation, account, stored_purchases(settings.bucket, target))
    if situation.policy.plan.demand == "now":
        return situation
    return replace(situation, history=updated_history(settings, target, situation, connection))


def gather_moment(settings: AnalyzeSettings, target: Target, now: datetime) -> Situation:
    """Leaves out the prices, the usage and the history, which an interruption cannot wait for."""
    account = settings.account_of(target)
    connection = connect_to(target, account, settings.home)
    return _read(settings, target, account, connection, Memory(), now, None)


def _read(
    settings: AnalyzeSettings,
    target: Target,
    account: Account,
    connection: Connection,
    memory: Memory,
    now: datetime,
    copy: BinaryIO | None,
) -> Situation:
    policy = stored_policy(settings, target)
    kept = annotations_read(policy)
    cluster = read_live(connection, copy, keep_annotations=kept, metrics=copy is not None)
    facts = read_facts(account, target.name, cluster.nodes, on_eks=not target.kubeconfig)
    events = read_scaling_events(settings.table, target, now)
    told = {
        "interrupted": events.interrupted,
        "departures": (facts.departures or {}) | events.departures,
        "failed_launches": events.failed_launches,
    }
    # A cluster that was made again under the same name has no timers.
    timers = memory if memory.cluster_uid == cluster.uid else Memory(cluster_uid=cluster.uid)
    return Situation(
        cluster=cluster,
        catalog=Catalog(types={}, source="none"),
        now=now,
        policy=policy,
        memory=events.added_to(timers),
        cloud=facts.model_copy(update=told),
    )


def stored_policy(settings: AnalyzeSettings, target: Target) -> Policy:
    """The Prometheus parameters are defaults, so that a cluster's file can name its own."""
    policy = _stated_policy(settings, target)
    if files := [name for name, value in policy.history if name.endswith("file") and value]:
        raise BadInputError(
            f"The stack has no files, so history.{files[0]} cannot be set: "
            "use the Prometheus and PrometheusSecretName parameters."
        )
    if policy.prices.cost_explorer:
        raise BadInputError(
            "prices.cost_explorer needs a permission, so the stack takes it as the CostExplorer "
            "parameter."
        )
    source = {
        "prometheus": settings.prometheus,
        "selector": settings.prometheus_selector.replace("$CLUSTER", target.name),
        "tenant": settings.prometheus_tenant,
    } | policy.history.model_dump(exclude_unset=True)
    history = parse_policy("", "the Prometheus parameters", {"history": source}).history
    plan = policy.plan.model_copy(update={"demand": "now"} if settings.demand == "now" else {})
    return policy.model_copy(update={"history": history, "plan": plan})


def _stated_policy(settings: AnalyzeSettings, target: Target) -> Policy:
    """The cluster's own file, else the shared one, with the template's parameter on top."""
    parameter = settings.policy.replace(";", "\n")
    policy = parse_policy(parameter, "the Policy parameter")
    for key in (f"config/{target}.toml", "config/policy.toml"):
        if (content := settings.bucket.get(key)) is not None:
            return parse_policy(content, settings.bucket.uri(key), tomllib.loads(parameter))
    return policy


def _stored_catalog(bucket: Bucket, region: str, now: datetime) -> tuple[Catalog, list[str]]:
    stored = bucket.get(catalog_key(region))
    if stored is None:
        bundled = read_catalog(None)
        return bundled, [
            f"The prices of {region} have not been fetched yet, so these are the bundled ones "
            f"of {bundled.region}, as of {bundled.as_of}."
        ]
    catalog = Catalog.model_validate_json(stored)
    age = (now.date() - catalog.as_of).days if catalog.as_of else 0
    stale = f"The prices are {age} days old: the refresh_catalog function is failing."
    return catalog, [stale] if age >= _STALE_AFTER_DAYS else []


def connect_to(target: Target, account: Account, home: Account) -> Connection:
    """`account` is the cluster's own, and `home` holds the secrets."""
    if target.kubeconfig:
        return _connect_with_secret(home, SECRET_PREFIX + target.kubeconfig)
    endpoint = describe_endpoint(account, target.name)
    return connect_with_token(
        endpoint.url, endpoint.ca_pem, lambda: sign_token(account, target.name)
    )


def _connect_with_secret(home: Account, name: str) -> Connection:
    text = home.secret(name)
    try:
        config = yaml.safe_load(text)
        needs_program = any({"exec", "auth-provider"} & set(u["user"]) for u in config["users"])
    except (yaml.YAMLError, KeyError, TypeError):
        # The parser's own message would quote the secret.
        raise BadInputError(f"The secret {name} does not hold a kubeconfig.") from None
    if needs_program:
        raise BadInputError(
            f"The kubeconfig in {name} runs a credential plugin, which Lambda does not have. "
            "Give it a token or a client certificate."
        )
    return connect_with_config(config)
