import json
from typing import get_args

import pytest

from kube_sunset.report.formats import PlanFormat
from tests.report.sample_plans import sample, with_demand
from tests.support.data import ROOT

each_format = pytest.mark.parametrize("output", get_args(PlanFormat))


@each_format
def test_a_saved_plan_prints_as_it_did_when_it_was_made(cli, dump, spare_node, tmp_path, output):
    flags, saved = dump(spare_node), tmp_path / "plan.json"
    saved.write_text(cli("plan", *flags, "-o", "json").out)
    made = cli("plan", *flags, "-o", output).out
    (tmp_path / "cluster.json").unlink()
    assert cli("show", saved, "-o", output)[:2] == (0, made)


@each_format
def test_a_plan_of_the_first_release_prints(cli, output):
    saved = ROOT / "tests/releases/f29bebf/plan.json"
    retired = cli("show", saved, "-o", "json").json["steps"][-1]["retire"][0]
    assert retired in cli("show", saved, "-o", output).out


def test_a_file_that_is_no_plan_is_refused(cli, dump, spare_node):
    assert "cluster.json: not a plan" in cli("show", dump(spare_node)[1]).refusal


def test_a_time_with_no_zone_is_refused(cli, tmp_path):
    plan = with_demand(sample(), "nobody", "nobody").model_dump(mode="json")
    plan["demand"]["peak"]["at"] = "2026-12-01T00:00:00"
    (saved := tmp_path / "plan.json").write_text(json.dumps(plan))
    assert "corrupt at 'demand.peak.at'" in cli("show", saved, "-o", "html").refusal
