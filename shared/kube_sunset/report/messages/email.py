"""A message as plain-text e-mail."""

from kube_sunset.model.messages import GroupsMessage, Message, SunsetMessage
from kube_sunset.report.messages.sections import Section, report_links, sections, title

# SNS takes a subject of under 100 ASCII characters.
_SUBJECT = 99


def render_subject(message: Message) -> str:
    return f"kube-sunset: {title(message)}".encode("ascii", "replace").decode()[:_SUBJECT]


def render_email(message: Message) -> str:
    blocks = []
    for heading, lines in [*sections(message), *_pointers(message)]:
        indented = [heading, *(f"  {line}" for line in lines)]
        blocks.append("\n".join(indented if heading else lines))
    return "\n\n".join(blocks) + "\n"


def _pointers(message: Message) -> list[Section]:
    if links := report_links(message):
        return [Section("Full reports", [line for pair in links.items() for line in pair])]
    if isinstance(message, GroupsMessage):
        return [Section("Full report", [message.report_link, str(message.report)])]
    if not isinstance(message, SunsetMessage):
        return [Section("In full", [str(message.document)])]
    return [
        Section("Full report", [message.report_link, str(message.report)]),
        Section("Make this plan again, offline", [message.download, message.reproduce]),
    ]
