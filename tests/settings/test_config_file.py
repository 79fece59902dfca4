from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.policy import Policy
from kube_sunset.model.policy.tables import GroupSettings
from kube_sunset.service.config_file import parse_policy, policy_toml, read_policy

CONFIG = """\
# Réglages
preset = "cluster-autoscaler"

[scale_down]
unneeded_time = "1h30m"
utilization_threshold = 0.7

[eviction.qos_annotations.reclaimed_cores]
"example.com/tier" = "batch"

[prices.discounts]
m5 = 12.5

[replacements]
deny_families = ["c5", "m5"]

[groups."m5.large-0a1b2c3d"]
min_size = 2
unready_time = "5 minutes"
"""


def read(tmp_path, content, **overrides):
    path = tmp_path / "sunset.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_policy(path, overrides)


def test_the_file_goes_over_the_preset_and_flags_go_over_the_file(tmp_path):
    policy = read(tmp_path, CONFIG, scale_down={"unneeded_time": "1m"})
    assert policy.scale_down.gpu_utilization_threshold == 0.5
    assert policy.scale_down.utilization_threshold == 0.7
    assert policy.scale_down.unneeded_time == timedelta(minutes=1)
    assert policy.groups["m5.large-0a1b2c3d"].unready_time == timedelta(minutes=5)
    assert read(tmp_path, CONFIG, preset="default").scale_down.gpu_utilization_threshold == 1


def test_the_preset_has_cluster_autoscaler_s_defaults():
    policy = read_policy(None, {"preset": "cluster-autoscaler"})
    assert policy.plan.replace is False
    assert policy.scale_down.model_dump(mode="json") == {
        "scaled_by": None,
        "utilization_threshold": 0.5,
        "gpu_utilization_threshold": 0.5,
        "ignore_daemonsets_utilization": False,
        "ignore_mirror_pods_utilization": False,
        "unready_enabled": True,
        "unneeded_time": "10m",
        "unready_time": "20m",
        "delay_after_add": "10m",
        "delay_after_delete": "0s",
        "delay_after_failure": "3m",
        "delay_type_local": False,
        "single_loop": False,
        "max_scale_down_parallelism": 10,
        "max_drain_parallelism": 1,
    }
    assert policy.drain == Policy().drain.model_copy(
        update={"expendable_pods_priority_cutoff": -10, "builtin_exemptions": False}
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_as_windows_saves_it(tmp_path, encoding, line_end):
    saved = CONFIG.replace("\n", line_end).encode(encoding)
    assert read(tmp_path, saved) == read(tmp_path, CONFIG) != Policy()


@pytest.mark.parametrize("text", ["", CONFIG])
def test_the_printed_settings_read_back(text):
    policy = parse_policy(text, "given")
    assert parse_policy(policy_toml(policy), "printed") == policy


def test_every_setting_is_printed_under_its_description():
    printed = policy_toml(Policy()).replace("\n# ", " ").replace("\n", " ")
    sections = [type(value) for _, value in Policy() if isinstance(value, BaseModel)]
    for section in (*sections, GroupSettings):
        for name, field in section.model_fields.items():
            assert f"{field.description} {name} " in printed


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("[scale_down]\nuneeded_time = '1m'", ["uneeded_time", "is scale_down.unneeded_time"]),
        ("unneeded_time = '1m'", ["key unneeded_time", "is scale_down.unneeded_time"]),
        ("scale-down-delay-after-add = '1m'", ["is scale_down.delay_after_add"]),
        ("[scale_down]\nmin-replica-count = 2", ["is drain.min_replica_count"]),
        ("[scaledown]", ["key scaledown", "is scale_down."]),
        ("[groups.web]\nmin = 1", ["groups.web.min", "is groups.web.min_size"]),
        ("[groups.m5.large]\nmin_size = 1", ['[groups."m5.large"]']),
        ("[groups.web]\nmin_size = 3\nmax_size = 1", ["groups.web", "min_size 3 is above"]),
        ("[plan]\nsurvive = 'zones'", ['"zones" for plan.survive', "nearest is 'zone'"]),
        ("[plan]\nmax_evictions = false", ["plan.max_evictions", "a number"]),
        ("[scale_down]\nunneeded_time = 10", ["10 for scale_down.unneeded_time", "unit"]),
        ("[scale_down]\nunneeded_time = 10m", ["line 2", "in quotes"]),
        ("[scale_down]\nutilization_threshold = 50", ["50 for", "equal to 1"]),
        ("[scale_down]\nutilization_threshold = nan", ["utilization_threshold", "finite"]),
        ("[eviction]\nbatch_limit = 0", ["eviction.batch_limit", "-1"]),
        ("[eviction.qos_annotations.reclaimed]", ["nearest is 'reclaimed_cores'"]),
        ("[replacements]\ndeny_sizes = 'large'", ["deny_sizes", "list"]),
        ("plan = 1", ["[plan]"]),
        ("version = 2\nnew_setting = 1", ["version 2", "Upgrade"]),
        ("[plan]\neffort = 1\neffort = 2", ["not valid TOML", "effort = 2"]),
        ("plan:\n  effort: 2", ["not valid TOML", "line 1"]),
        pytest.param("a = " + "[\n" * 5000, ["nested"], id="deep"),
        pytest.param("a." * 5000 + "a = 1", ["4,096"], id="long line"),
        pytest.param("#\n" * 2**20, ["1 MiB"], id="large"),
    ],
)
def test_a_fault_is_one_line_that_names_the_file_and_the_cause(tmp_path, text, mentions):
    with pytest.raises(BadInputError) as raised:
        read(tmp_path, text)
    (line,) = str(raised.value).splitlines()
    assert [each for each in ["sunset.toml", *mentions] if each not in line] == []


def test_a_bad_flag_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(BadInputError, match=r"^the flags: bad value -1 for plan\.effort"):
        read(tmp_path, CONFIG, plan={"effort": -1})


@pytest.mark.parametrize("name", ["missing.toml", "."])
def test_a_file_that_cannot_be_read(tmp_path, name):
    with pytest.raises(BadInputError, match="cannot read the config file"):
        read_policy(tmp_path / name)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, len(CONFIG)), st.integers(0, 12), st.binary(max_size=4))
def test_a_damaged_file_is_a_policy_or_one_line(start, length, junk):
    data = CONFIG.encode()
    try:
        policy = parse_policy(data[:start] + junk + data[start + length :], "damaged")
    except BadInputError as error:
        assert str(error).startswith("damaged: ") and "\n" not in str(error)
    else:
        assert parse_policy(policy_toml(policy), "printed") == policy
