"""Where the history comes from. No setting holds a secret, so all may be printed and stored."""

import re
from typing import Any

from pydantic import Field, field_validator

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.policy.section import Section

_PATH = r"(?:/(?!\.\.?(?:/|$))[\w.~%+=:-]*)*"
_URL = re.compile(rf"https?://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{{1,5}})?{_PATH}", re.ASCII)
SERVICE_URL = re.compile(
    rf"service://([a-z0-9-]+)/((?:https:)?[a-z0-9-]+:[a-z0-9-]+)({_PATH})", re.ASCII
)
_MATCHER = r'\s*[a-zA-Z_]\w*\s*(?:=~|!~|!=|=)\s*"(?:[^"\\\n]|\\.)*"\s*'


class HistorySettings(Section):
    prometheus: str = Field(
        default="",
        description="Its URL with any path prefix, or service://NAMESPACE/NAME:PORT to go through "
        "the API server.",
    )
    file: str = Field(default="", description="What `kube-sunset history` saved, in its place.")
    days: int = Field(default=14, ge=1, le=90, description="How far back to read.")
    selector: str = Field(
        default="", description='Picks one cluster in a shared store, such as cluster="prod".'
    )
    tenant: str = Field(default="", pattern=r"^[!-~]*$", description="Sent as X-Scope-OrgID.")
    token_file: str = Field(
        default="", description="Holds a bearer token. Default: $KUBE_SUNSET_PROMETHEUS_TOKEN."
    )
    username: str = Field(default="", description="The user for basic authentication.")
    password_file: str = Field(
        default="", description="Holds its password. Default: $KUBE_SUNSET_PROMETHEUS_PASSWORD."
    )
    sigv4_region: str = Field(
        default="",
        pattern=r"^[a-z0-9-]*$",
        description="Sign with AWS credentials. Default: the region in an aps-workspaces URL.",
    )
    ca_file: str = Field(default="", description="The authorities to trust, in PEM form.")

    @field_validator("prometheus")
    @classmethod
    def _address_with_no_secret(cls, url: str) -> str:
        # A ValueError would be reported with the value, which may hold a password.
        if "@" in url:
            raise BadInputError(
                "the Prometheus URL must not hold a user or a password: give --prometheus-username,"
                " and --prometheus-password-file or $KUBE_SUNSET_PROMETHEUS_PASSWORD"
            )
        if url and not (_URL.fullmatch(url) or SERVICE_URL.fullmatch(url)):
            raise BadInputError(
                "the Prometheus URL must be http(s)://HOST[:PORT][/PREFIX] or "
                "service://NAMESPACE/NAME:PORT[/PREFIX], with no query"
            )
        return url.rstrip("/")

    @field_validator("selector")
    @classmethod
    def _matchers(cls, selector: str) -> str:
        selector = selector.strip().removeprefix("{").removesuffix("}")
        if selector and not re.fullmatch(rf"{_MATCHER}(?:,{_MATCHER})*", selector):
            raise ValueError('expected label matchers with quoted values, such as cluster="prod"')
        return selector


def history_overrides(file: object, prometheus: str | None, **others: object) -> dict[str, Any]:
    """Either source, given outright, takes the place of the one in the config."""
    given = {name: value for name, value in others.items() if value is not None}
    if file or prometheus:
        given |= {"file": str(file or ""), "prometheus": prometheus or ""}
    return {"history": given} if given else {}
