import json

import pytest

from kube_sunset.apply.runner import cordon_mark
from kube_sunset.model.errors import BadInputError
from kube_sunset.service import stored_files
from kube_sunset.service.stored_files import read_plan
from tests.apply.plans import evict, plan_of
from tests.support.objects import node

STEP = {"cordon": ["a"], "evict": [evict("web-0", "a")], "retire": ["a"]}
PLAN = plan_of([node("a"), node("b")], [STEP], name="caf\u00e9")
TEXT = PLAN.model_dump_json(indent=2)


def edited(**fields):
    return json.dumps(json.loads(TEXT) | fields)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_plan_reads_back_however_it_was_saved(encoding, tmp_path):
    (tmp_path / "plan.json").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    plan = read_plan(tmp_path / "plan.json")
    assert (plan, cordon_mark(plan)) == (PLAN, cordon_mark(PLAN))


def test_fields_added_within_this_version_are_passed_over(tmp_path):
    (tmp_path / "plan.json").write_text(edited(later=[1]))
    assert read_plan(tmp_path / "plan.json") == PLAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (TEXT[:200], "corrupt"),
        ("Save $140 a month", "corrupt"),
        ("[" * 100_000, "corrupt"),
        ("[]", "has no schema_version 1"),
        ('{"schema_version": 1, "unneeded_since": {}}', "has no steps"),
        (edited(schema_version=2, cost="other"), "version 2, .* Upgrade"),
        (edited(steps=[{"cordon": "a"}]), "at 'steps.0.cordon'"),
        (edited(steps=[{"cordon": ["b"]}]), "cordons 'b' and never retires it"),
        (edited(steps=[{"retire": ["c"]}]), "'c', which is not among its nodes"),
        (edited(steps=json.loads(TEXT)["steps"] * 2), "evicts 'default/web-0' twice"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_a_plan_gets_one_line(text, cause, tmp_path):
    (tmp_path / "plan.json").write_text(text)
    with pytest.raises(BadInputError, match=f"^[^\n]*plan.json: [^\n]*{cause}[^\n]*$"):
        read_plan(tmp_path / "plan.json")


def test_a_missing_or_oversized_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(BadInputError, match="No such file"):
        read_plan(tmp_path / "plan.json")
    monkeypatch.setattr(stored_files, "LARGEST_PLAN", 100)
    (tmp_path / "plan.json").write_text(TEXT)
    with pytest.raises(BadInputError, match="is over"):
        read_plan(tmp_path / "plan.json")
