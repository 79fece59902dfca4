import pytest

import kube_sunset
from tests.support.data import NOW


def test_gives_the_plan_that_the_command_prints(cli, dump, spare_node):
    flags = dump(spare_node)
    situation = kube_sunset.load(flags[1], now=NOW, settings={"plan": {"replace": False}})
    advice = kube_sunset.advise(situation)
    printed = cli("plan", *flags, "--no-replace", "-o", "json").out
    assert advice.plan == kube_sunset.Plan.model_validate_json(printed)
    assert advice.plan.cost.monthly_saving == pytest.approx(140.16)
    assert advice.node_table.status == "YELLOW"


def test_bad_input_raises_the_public_error(tmp_path):
    with pytest.raises(kube_sunset.BadInputError, match="missing"):
        kube_sunset.load(tmp_path / "missing.json")


def test_exports_what_it_declares_and_no_more():
    assert [getattr(kube_sunset, name).__name__ for name in kube_sunset.__all__] == list(
        kube_sunset.__all__
    )
    assert not hasattr(kube_sunset, "load_situation")
