"""Any published document as JSON."""

from pydantic import BaseModel


def render_json(document: BaseModel) -> str:
    return document.model_dump_json(indent=2) + "\n"
