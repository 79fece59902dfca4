"""Each small case gives the answer in answers.csv."""

import pytest

from tests.replay.plans import plan_for_case
from tests.support.data import ANSWERS, DATA, SHAPES


def test_every_case_has_an_answer():
    names = {path.name.removesuffix(".json.gz") for path in (DATA / "cases").glob("*.json.gz")}
    assert names == ANSWERS.keys()


@pytest.mark.parametrize("name", ANSWERS)
def test_answer(name):
    answer, plan = ANSWERS[name], plan_for_case(name)
    verdicts = {node["name"]: node for node in plan["nodes"]}

    retired = [node for step in plan["steps"] for node in step["retire"]]
    assert retired == answer["retire"].split(), answer["why"]
    assert retired == [node for node in verdicts if verdicts[node]["verdict"] == "retire"]

    added = [add["instance_type"] for step in plan["steps"] for add in step["add"]]
    added_hourly = sum(float(SHAPES[instance_type]["hourly_usd"]) for instance_type in added)
    assert added_hourly <= float(answer["added_hourly_at_most"] or 0)

    if answer["reason_mentions"]:
        messages = [reason["message"] for reason in verdicts["a"]["reasons"]]
        assert any(answer["reason_mentions"] in message for message in messages), messages
