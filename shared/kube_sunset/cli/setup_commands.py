"""`config` and `snapshot`, which prepare the inputs of the other commands."""

from io import BytesIO
from typing import Annotated, Literal

import typer

from kube_sunset.cli.flags import ConfigFile, ContextName, Kubeconfig, Settings, Snapshots
from kube_sunset.cli.streams import note, warn, write
from kube_sunset.model.units import counted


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


def snapshot(
    snapshots: Snapshots = None,
    kubeconfig: Kubeconfig = None,
    context: ContextName = None,
    config: ConfigFile = None,
    anonymize: Annotated[
        bool, typer.Option("--anonymize", help="Replace names consistently, for a bug report.")
    ] = False,
) -> None:
    """Print a dump of the cluster with only what is read."""
    from kube_sunset.service.config_file import read_policy
    from kube_sunset.service.loading import annotations_read
    from kube_sunset.service.snapshots import write_snapshot

    dump = BytesIO()
    cluster = write_snapshot(
        dump,
        snapshots or (),
        kubeconfig,
        context,
        anonymize=anonymize,
        keep_annotations=annotations_read(read_policy(config)),
    )
    warn(cluster.warnings)
    write(dump.getvalue())
    note(f"Wrote {counted(len(cluster.nodes), 'node')} and {counted(len(cluster.pods), 'pod')}.")
