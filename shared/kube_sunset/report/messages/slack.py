"""A message as Slack's Block Kit."""

import html
from typing import Any

from kube_sunset.model.messages import GroupsMessage, Message, SunsetMessage
from kube_sunset.report.messages.sections import report_links, sections, title

_HEADER = 150
# A section may have 3,000 characters, but Slack has refused some 13,000 in one message.
_SECTION = 1800
_LINE = 400


def render_slack(message: Message) -> dict[str, Any]:
    """Text from the cluster goes in `plain_text`, where Slack reads no mention or markup."""
    blocks: list[dict[str, Any]] = [
        {"type": "header", "text": _plain(_escaped(title(message), _HEADER))}
    ]
    for heading, lines in sections(message):
        if heading:
            blocks.append({"type": "section", "text": _markup(f"*{heading}*")})
        blocks.append({"type": "section", "text": _plain(_joined(lines))})
    if isinstance(message, SunsetMessage | GroupsMessage):
        link = _markup(f"<{html.escape(message.report_link)}|Open the full report>")
        footer = [link, _plain(_escaped(str(message.report), _LINE))]
    elif links := report_links(message):
        footer = []
        for cluster, url in links.items():
            footer += [
                _plain(_escaped(cluster, _LINE)),
                _markup(f"<{html.escape(url)}|Open its report>"),
            ]
    else:
        footer = [_plain(_escaped(str(message.document), _LINE))]
    blocks.append({"type": "context", "elements": footer})
    return {"text": _escaped(title(message), _HEADER), "mrkdwn": False, "blocks": blocks}


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _markup(text: str) -> dict[str, Any]:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _escaped(text: str, limit: int) -> str:
    """Cuts the text and not its escapes, so that none is left in half."""
    if len(escaped := html.escape(text, quote=False)) <= limit:
        return escaped
    text = text[:limit]
    while len(escaped := html.escape(text, quote=False) + "...") > limit:
        text = text[:-1]
    return escaped


def _joined(lines: list[str]) -> str:
    kept = [_escaped(line, _LINE) for line in lines]
    while len("\n".join(kept)) > _SECTION:
        kept[-2:] = ["..."]
    return "\n".join(kept)
