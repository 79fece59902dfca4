"""Prices: the daily refresh, and the `catalog` command."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from kube_sunset.service.catalog_file import read_catalog

KEY = "catalog/us-east-1.json"
REFRESH = "RefreshCatalogFunction"


def test_the_command_prints_a_catalogue_that_plan_can_read(stack, tmp_path):
    stack.gateway.instance_types = None
    billing = stack.gateway.billing
    billing.prices |= {"m5.large": ["0.0"], "c5.large": ["0.085", "0.09"], "m5.metal": ["4.608"]}
    billing.spot = [
        ("m5.xlarge", "us-east-1a", "0.07", "2026-12-02T00:00:00Z"),
        ("m5.xlarge", "us-east-1a", "0.09", "2026-12-01T00:00:00Z"),
    ]
    billing.reserve("m5.xlarge", 3)
    billing.buy_plan(2.5)
    billing.buy_plan(9, kind="EC2Instance", region="us-west-2")
    command = [sys.executable, "-m", "kube_sunset", "catalog", "--region", "us-east-1"]

    done = subprocess.run(command, env=stack.environment("admin"), capture_output=True, check=True)

    (tmp_path / "prices.json").write_bytes(done.stdout)
    fetched, bundled = read_catalog(tmp_path / "prices.json").types, read_catalog(None).types
    spot = {"spot_hourly_usd": {"us-east-1a": 0.07}}
    assert fetched["m5.xlarge"] == bundled["m5.xlarge"].model_copy(update=spot)
    prices = [fetched[name].hourly_usd for name in ("m5.large", "c5.large", "m5.metal")]
    assert prices == [None, None, 4.608]
    assert (fetched["g4dn.xlarge"].gpus, fetched["t3.large"].burstable) == (1, True)
    assert b"1 Savings Plan committing $2.50 an hour" in done.stderr
    assert b"3 Reserved Instances in us-east-1 (m5.xlarge)" in done.stderr


def test_advice_uses_the_refreshed_prices_and_warns_of_what_may_not_be_listed(stack):
    stack.gateway.billing.prices["m5.xlarge"] = ["1.0"]
    stack.gateway.before = lambda call: call.service == "savingsplans" and "AccessDeniedException"
    stack.fire_schedule(REFRESH)

    (mail,) = stack.run().mails

    assert "Save $730 a month" in mail.subject
    assert "list prices" in mail.text
    assert "Savings Plans could not be listed" in mail.text


@pytest.mark.parametrize("answer", ["an error", "no prices"])
def test_a_failed_refresh_keeps_the_last_table_and_its_age_is_shown(stack, answer):
    as_of = datetime.now(UTC).date() - timedelta(days=9)
    old = {"types": {"m5.xlarge": {"name": "m5.xlarge", "hourly_usd": 0.5}}, "source": "aws"}
    stack.write(KEY, json.dumps(old | {"region": "us-east-1", "as_of": str(as_of)}))
    if answer == "an error":
        stack.gateway.before = lambda call: call.service == "pricing" and "InjectedFailure"
    else:
        stack.gateway.billing.prices.clear()

    assert stack.fire_schedule(REFRESH).failed
    stack.failed.clear()
    (mail,) = stack.run().mails
    assert "Save $365 a month" in mail.subject
    assert "The prices are 9 days old" in mail.text


def test_a_region_that_fails_holds_up_no_other(stack):
    stack.write("config/clusters.txt", "eu-west-2/other")
    stack.gateway.before = lambda call: call.region == "eu-central-1" and "InjectedFailure"

    outcome = stack.fire_schedule(REFRESH)

    assert "eu-west-2: AWS refused GetProducts" in outcome.result["errorMessage"]
    assert json.loads(stack.read(KEY))["types"]["m5.xlarge"]["hourly_usd"] == 0.192


def test_before_the_first_refresh_the_bundled_prices_are_used_and_named(stack):
    assert "have not been fetched yet" in stack.run().mails[0].text
