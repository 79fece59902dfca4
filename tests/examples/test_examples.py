from examples.generate import FOLDER, autoscaled, dumps, hot, pending
from kube_sunset.advisor import advise_evictions, expand, rightsize
from kube_sunset.service.config_file import read_policy
from tests.support.objects import situation


def test_the_dumps_are_what_the_generator_writes():
    assert {name: (FOLDER / name).read_text() for name in dumps()} == dumps()


def test_the_vpa_example_shows_every_action_an_unfit_pod_and_a_saving():
    result = rightsize(situation(autoscaled()))
    assert {pod.action for pod in result.pods} == {"evict", "resize", "wait", "none"}
    assert [pod.name for pod in result.unfit] == ["reports-0"]
    assert result.saving.monthly_saving > 0


def test_the_pending_example_has_a_winner_and_pods_left_over():
    result = expand(situation(pending()))
    assert [option.node_group for option in result.options] == ["general", "compute", "memory"]
    assert [each.pod for each in result.left_over] == ["default/cache-1", "default/training-0"]


def test_the_hot_example_moves_the_reclaimed_pod_behind_a_cordon():
    advice, _ = advise_evictions(situation(hot(), eviction={"sustained": "0"}))
    assert [(move.name, move.cordon) for move in advice.moves] == [("etl-0", True)]


def test_the_config_is_valid_and_names_a_group_of_the_dumps():
    assert set(read_policy(FOLDER / "config.toml").groups) < set(situation(pending()).groups)
