"""The advice on groups, for a terminal or a pull request."""

from collections.abc import Iterator

from kube_sunset.model.configuration import GroupAdvice
from kube_sunset.report.groups import wording
from kube_sunset.report.groups.migration import migration
from kube_sunset.report.outline import Block, Bullets, Entry, Heading, Limit, Line, Table, Unbroken

_GROUPS = 30
_CAVEATS = 20


def groups_outline(advice: GroupAdvice, limit: Limit) -> Iterator[Block]:
    yield Line(wording.headline(advice), strong=True)
    yield from map(Line, (*wording.stranded(advice), *wording.details(advice)))
    yield from _section("Changes, each on top of those before it", wording.changes_table(advice))

    groups = wording.groups_table(advice)
    rows = sorted(groups.rows, key=lambda row: row[1] == "unchanged")
    yield from _section("Groups", Table(groups.columns, limit.first(rows, _GROUPS)))
    yield from map(Line, limit.rest(rows, _GROUPS, "group"))
    if notes := [Entry(name, lines) for name, lines in wording.group_notes(advice)]:
        yield Heading("Notes on the groups")
        yield from limit.first(notes, _GROUPS)
        yield from map(Line, limit.rest(notes, _GROUPS, "note"))

    yield from _section("Cluster Autoscaler's flags", wording.flags_table(advice))
    yield from _section(wording.backtest_title(advice), wording.backtest_table(advice))
    for noun, lines in (("warning", advice.warnings), ("assumption", advice.assumptions)):
        if lines:
            yield from (Heading(f"{noun.title()}s"), Bullets(limit.lines(lines, _CAVEATS, noun)))
    if not (stages := migration(advice)):
        return
    if limit.wide:
        yield Heading("The order of the migration")
        for number, stage in enumerate(stages, 1):
            yield Entry(f"{number}. {stage.text}", [*map(Unbroken, stage.commands)])
    else:
        yield Heading("Next")
        yield Line(
            f"`-o wide` gives the order of the steps. {wording.code_formats(advice)}".strip()
        )


def _section(title: str, table: Table) -> list[Block]:
    return [Heading(title), table] if table.rows else []
