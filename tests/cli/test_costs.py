import csv

import pytest

from tests.support import objects


def test_the_json_has_a_row_for_each_namespace(cli, dump, spare_node):
    found = cli("costs", *dump(spare_node), "-o", "json").json
    [row] = found["rows"]
    assert (row["name"], found["total_monthly"]) == ("default", 280.32)
    assert row["monthly"] + found["idle_monthly"] == pytest.approx(280.32)


def test_the_csv_adds_up_and_runs_no_formula(cli, dump):
    items = [objects.node("a"), *objects.workload("web", "a", labels={"team": "=1+1"})]
    out = cli("costs", *dump(items), "--by", "label:team", "-o", "csv").out
    rows = [*csv.DictReader(out.splitlines())]
    assert [row["name"] for row in rows] == ["'=1+1", "(idle)"]
    assert sum(float(row["monthly"]) for row in rows) == pytest.approx(140.16)


def test_a_row_that_has_only_unpriced_nodes_is_not_free(cli, dump):
    nodes = [objects.node("a"), objects.node("b", instance_type="z9.huge")]
    flags = (*dump([*nodes, objects.pod("p", "a"), objects.pod("q", "b")]), "--by", "workload")
    rows = csv.DictReader(cli("costs", *flags, "-o", "csv").out.splitlines())
    assert [row["name"] for row in rows if not row["monthly"]] == ["Pod default/q"]
    [line] = [each for each in cli("costs", *flags).out.splitlines() if "default/q" in each]
    assert "unknown" in line and "%" not in line


def test_the_table_sums_the_rows_that_it_leaves_out(cli, dump):
    flags = dump([objects.node("a"), *(objects.pod(f"p{n}", "a", cpu="10m") for n in range(43))])
    assert "(3 more)" in cli("costs", *flags, "--by", "workload").out
    assert cli("costs", *flags, "--by", "workload", "-o", "wide").out.count("Pod default/") == 43


@pytest.mark.parametrize("output", ["table", "markdown", "html"])
def test_with_no_prices_it_gives_requests_and_no_money(cli, dump, output):
    items = [
        objects.node("a", instance_type="z9.huge"),
        objects.pod("p", "a", cpu="2", memory="20Mi"),
    ]
    out = cli("costs", *dump(items), "-o", output).out.partition("<script")[0]
    assert "The bill is unknown: no node has a known price." in out
    assert "2 cpu" in out
    assert "0.1 GiB" in out
    assert "$" not in out


@pytest.mark.parametrize("by", ["team", "label:", "label:a b"])
def test_an_unknown_division_is_refused(cli, dump, spare_node, by):
    assert "such as label:team" in cli("costs", *dump(spare_node), "--by", by).refusal
