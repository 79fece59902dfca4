"""`config` and `snapshot`, which prepare the inputs of the other commands."""

from typing import Annotated, Literal

import typer

from kube_sunset.cli.flags import Settings
from kube_sunset.cli.streams import write


def config(
    settings: Settings,
    output: Annotated[
        Literal["table", "toml", "json"],
        typer.Option("--output", "-o", help="`table` is the same as `toml`."),
    ] = "toml",
) -> None:
    """Print the settings in effect, as a commented config file."""
    from kube_sunset.report.json import render_json
    from kube_sunset.service.config_file import policy_toml, read_policy

    policy = read_policy(settings.config, settings.overrides())
    write(render_json(policy) if output == "json" else policy_toml(policy))
