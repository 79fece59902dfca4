"""What crosses into the compiled kernel is checked, and the kernel is clean under sanitizers."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from kube_sunset.scheduler.arrays import ints
from kube_sunset.scheduler.kernel.native import Struct, call, dtype_of, ffi
from kube_sunset.scheduler.packing import empty_node
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, run_trials
from tests.support.data import ROOT
from tests.support.objects import node, situation, workload


@pytest.fixture
def simulation():
    return Simulation(situation([node("a"), node("b"), *workload("web", ["a"] * 4)]).cluster)


@pytest.mark.parametrize(
    ("pods", "error"),
    [
        (np.array([2, 3], np.int64), TypeError),
        (ints([0, 1, 2, 3])[::2], TypeError),
        (ints([[0, 1], [2, 3]]), ValueError),
        (ints([0, 4]), IndexError),
        (ints([-1, 0]), IndexError),
    ],
)
def test_a_wrong_array_moves_no_pod(simulation, pods, error):
    with pytest.raises(error):
        list(empty_node(simulation, 0, pods))
    assert simulation.where.tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda s: s.place(0, 2),
        lambda s: s.lift(-1),
        lambda s: s.cordon(-1),
        lambda s: s.feasible(4),
        lambda s: s.add(0),
        lambda s: run_trials(s, operations(Op.EVICT, [4]), 1, 0),
        lambda s: run_trials(s, operations(Op.CORDON, [2]), 1, 0),
        lambda s: run_trials(s, operations(Op.ADD, [0]), 1, 0),
    ],
)
def test_a_position_out_of_range_is_an_error(simulation, misuse):
    with pytest.raises(IndexError):
        misuse(simulation)


def test_a_count_must_agree_with_its_array(simulation):
    with pytest.raises(ValueError, match="has_place has the wrong shape"):
        call("find_other_places", simulation._world, ints([0, 1]), 2, np.zeros(1, bool))


@pytest.mark.parametrize("name", ["free", "allocatable", "usable", "where", "moved", "requests"])
def test_the_state_cannot_be_written_from_outside(simulation, name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(simulation, name)[0] = 0


def test_a_struct_has_the_layout_that_the_compiler_gives_it():
    scope = dtype_of("Scope")
    assert scope.itemsize == ffi.sizeof("Scope") == 24
    assert scope.fields["epoch"] == (np.int64, 16)


def test_a_failed_allocation_is_a_python_error():
    walk = Struct("Walk", nodes=2**58)
    with pytest.raises(MemoryError):
        walk.point_to({})


PLANS = """
from kube_sunset.advisor import advise_groups
from kube_sunset.scheduler.kernel import native
from tests.backtest.days import recorded
from tests.groups.odd_clusters import odd_situation
from tests.planning.plans import plan
from tests.scheduler.random_clusters import random_cluster
from tests.support.data import cluster_path, read_items

for seed in range(9):
    survive = ("none", "node", "zone")[seed % 3]
    plan(random_cluster(seed), replace=seed % 2 == 1, survive=survive, effort=0.02)
assert plan(read_items(cluster_path("shop")), replace=True, effort=0.1).steps
for seed in range(25):
    advise_groups(odd_situation(seed))
assert advise_groups(recorded("defaults", plan={"effort": 0.002})[0]).changes
print(native.__file__, flush=True)
# The sanitizer must be awake: this reads past the end of an array.
from kube_sunset.scheduler.simulation import Simulation
from tests.support.objects import node, situation, workload
simulation = Simulation(situation([node("a"), *workload("web", ["a"])]).cluster)
native.lib.filter_all(simulation._world.fields, 1)
"""


@pytest.mark.slow
def test_plans_and_backtests_are_clean_under_the_address_and_behaviour_sanitizers(tmp_path):
    package = tmp_path / "kube_sunset"
    shutil.copytree(ROOT / "shared/kube_sunset", package)
    gcc = "gcc"  # Zig's compiler has no address sanitizer
    flags = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    build = [sys.executable, ROOT / "tools/build_kernel.py", package / "scheduler/kernel"]
    subprocess.run([*build, gcc, *flags], check=True)
    runtime = subprocess.check_output([gcc, "-print-file-name=libasan.so"], text=True).strip()
    # The sanitizer must find the C++ runtime at its start, or HiGHS's exceptions abort.
    environment = {"LD_PRELOAD": f"{runtime} libstdc++.so.6", "ASAN_OPTIONS": "detect_leaks=0"}
    environment["PYTHONPATH"] = f"{tmp_path}{os.pathsep}{ROOT}"
    done = subprocess.run(
        [sys.executable, "-c", PLANS], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.stdout.strip().endswith(str(package / "scheduler/kernel/native.py")), done.stderr
    assert "heap-buffer-overflow" in done.stderr
