import os

import pytest

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.memory import GroupMemory, Memory
from kube_sunset.service.stored_files import read_state, write_state
from tests.support.data import NOW

MEMORY = Memory(
    cluster_uid="uid",
    observed_at=NOW,
    unneeded_since={"a": NOW},
    groups={"general": GroupMemory(size=3, last_scale_up=NOW)},
)
SAVED = MEMORY.model_dump_json(indent=2)


def test_a_missing_file_is_an_empty_memory(tmp_path):
    assert read_state(tmp_path / "state.json") == Memory()


def test_what_is_written_reads_back_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "new" / "state.json"
    for memory in (Memory(), MEMORY):
        write_state(path, memory)
        assert read_state(path) == memory
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_has_saved_again(tmp_path, encoding):
    path = tmp_path / "state.json"
    path.write_bytes(SAVED.replace("\n", "\r\n").encode(encoding))
    assert read_state(path) == MEMORY


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("", "empty"),
        (SAVED[:60], "corrupt"),
        ("[]", "not a state file"),
        ('{"schema_version": 1, "cost": {}, "steps": []}', "not a state file"),
        ('{"schema_version": 2}', "version 2"),
        (SAVED.replace('"size": 3', '"size": "many"'), "groups.general.size"),
        (SAVED.replace("Z", ""), "timezone"),
        pytest.param("[" * 100_000, "corrupt", id="deep"),
        pytest.param(" " * 2**24 + SAVED, "16 MiB", id="large"),
    ],
)
def test_a_bad_file_is_an_error_and_stays_as_it_is(tmp_path, text, mention):
    path = tmp_path / "state.json"
    path.write_text(text)
    with pytest.raises(BadInputError, match=rf"state\.json: .*{mention}"):
        read_state(path)
    assert path.read_text() == text


def test_a_failed_write_keeps_the_old_state(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "state.json"
    write_state(path, MEMORY)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(BadInputError, match="No space left"):
        write_state(path, Memory())
    assert read_state(path) == MEMORY
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_stays_a_link(tmp_path):
    link = tmp_path / "link.json"
    link.symlink_to(tmp_path / "real.json")
    write_state(link, MEMORY)
    assert read_state(tmp_path / "real.json") == MEMORY
