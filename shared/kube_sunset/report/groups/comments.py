"""The comments that open each file of code. Whoever merges it has seen nothing else."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from kube_sunset.model.configuration import AdvisedGroup, GroupAdvice
from kube_sunset.model.errors import BadInputError
from kube_sunset.report.groups import wording
from kube_sunset.report.groups.migration import migration
from kube_sunset.report.groups.refusals import refusals
from kube_sunset.report.text import dollars, printable

_WIDTH = 100


def comment(text: str, lead: str = "") -> str:
    """No text can end its comment, since line breaks are spelled out."""
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=f"# {lead}",
        subsequent_indent="# " + " " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )


def command_comment(command: str) -> str:
    return f"#      {printable(command)}"


def opening(advice: GroupAdvice, about: Iterable[str], create: Sequence[str] = ()) -> str:
    """`about` has the paragraphs on this file, and `create` the commands that apply it."""
    for refusal in refusals(advice):
        raise BadInputError(f"no code can be written: {refusal}")
    return "\n".join(_opening(advice, about, create)) + "\n"


def _opening(advice: GroupAdvice, about: Iterable[str], create: Sequence[str]) -> Iterator[str]:
    told = (wording.headline(advice), *wording.stranded(advice), *wording.details(advice))
    yield comment(" ".join(("From kube-sunset groups.", *told)))
    for change in advice.changes:
        saving = change.monthly_saving
        worth = "" if saving is None else f" It saves {dollars(saving)} a month."
        yield comment(change.summary + worth, "- ")
    for paragraph in (*(f"Warning: {each}" for each in advice.warnings), *about):
        yield from ("#", comment(paragraph))
    if stages := migration(advice, create):
        yield from ("#", comment("The order of the migration:"))
    for number, stage in enumerate(stages, 1):
        yield comment(stage.text, f"{number}. ")
        yield from map(command_comment, stage.commands)


def about_group(group: AdvisedGroup) -> str:
    sentences = [f"{group.name} is like {group.like}, on {group.instance_type}.", group.note]
    if group.owner == "unknown":
        sentences.append(
            f"Nothing shows who owns the nodes of {group.like}. This code is right only if they "
            "are an Auto Scaling group's."
        )
    if group.fallback_types:
        sentences.append("The other types have its shape, for when EC2 has none of it left.")
    if not group.sizes_known:
        sentences.append(f"The limits of {group.like} were not read, so check these against them.")
    return comment(" ".join(filter(None, sentences)))


def without_code(advice: GroupAdvice, reason: str) -> str:
    return opening(advice, [f"{reason}, so this file has no code. {wording.code_formats(advice)}"])
