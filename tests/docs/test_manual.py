"""The README and every page under docs/: their commands run, and their links lead somewhere."""

import re
import shlex
from itertools import pairwise, takewhile
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from kube_sunset.cli.app import app, run
from kube_sunset.kube.kinds import kubectl_line
from kube_sunset.service.config_file import parse_policy
from tests.docs import reference
from tests.support.data import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info in languages]


def shell_lines(page):
    for block in blocks(page, "sh", "bash", "shell", "console"):
        prompt = "$ " if block.info == "console" else ""
        lines = block.content.replace("\\\n", " ").splitlines()
        yield from (line.removeprefix(prompt) for line in lines if line.startswith(prompt))


def our_commands(page):
    """Yield the arguments of each `kube-sunset` line, and the file that it is redirected to."""
    for line in shell_lines(page):
        if re.match(r"(\.venv/bin/)?kube-sunset \w", line):
            words = shlex.split(line, comments=True)[1:]
            arguments = list(takewhile(lambda word: word not in ("|", ">", "&&", "||"), words))
            yield arguments, dict(pairwise(words[len(arguments) :][:2])).get(">")


def is_offline(arguments):
    """Whether the command needs no cluster, and no file that the reader has to bring."""
    flags = ("--snapshot", "--config", "--catalog", "--cloud-facts")
    files = [value for flag, value in pairwise(arguments) if flag in flags]
    needs_no_cluster = "--snapshot" in arguments or arguments[0] in ("demo", "config")
    return needs_no_cluster and all(Path(file).exists() for file in files)


def flags_of(command):
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}


def anchors(page):
    headings = (b.content for a, b in pairwise(tokens(page)) if a.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings}


def links(page):
    for token in tokens(page):
        for child in token.children or ():
            target = child.attrs.get("href") or child.attrs.get("src")
            if target and "://" not in target:
                path, _, anchor = target.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """The repository's folders, in a place where an example may write files."""
    for name in ("examples", "shared", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


@each_page
def test_examples_run(page, checkout, capsysbinary):
    for arguments, saved_as in our_commands(page):
        used = {word.partition("=")[0] for word in arguments if re.match(r"--?[a-z]", word)}
        assert used <= flags_of(COMMANDS[arguments[0]]) | {"--help"}, arguments
        if is_offline(arguments):
            code = run(arguments)
            out, err = capsysbinary.readouterr()
            assert code == 0 or (code == 3 and "--fail-over" in used), (arguments, err)
            assert out or arguments[0] == "snapshot", arguments
            if saved_as:
                Path(saved_as).write_bytes(out)
    for block in blocks(page, "toml"):
        parse_policy(block.content, page.name)
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {line.split()[1] for line in shell_lines(page) if line[:5] == "make "} <= set(targets)


def test_the_python_example_runs(checkout, capsys):
    for block in blocks(ROOT / "docs/reference/python-api.md", "python"):
        exec(block.content, {})
    assert re.match(r"\$\d+ a month\n", capsys.readouterr().out)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_readme_leads_to_every_page():
    assert set(PAGES) <= {README, *(target for target, _ in links(README))}


def test_the_architecture_page_names_real_files():
    text = (ROOT / "docs/develop/architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", text)
    folders = (ROOT, ROOT / "shared/kube_sunset")
    assert paths
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []


def test_the_readme_has_the_line_that_dumps_every_kind():
    assert kubectl_line() in README.read_text(encoding="utf-8")


def test_every_command_and_flag_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    flags = {flag for command in COMMANDS.values() for flag in flags_of(command) if "--" in flag}
    names = {f"kube-sunset {name}" for name in COMMANDS}
    assert [text for text in sorted(flags | names) if text not in manual] == []


def test_the_reference_is_current():
    current = reference.PAGE.read_text(encoding="utf-8") == reference.reference()
    assert current, "Run: .venv/bin/python -m tests.docs.reference"
