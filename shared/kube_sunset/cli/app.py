"""The list of commands, and the one place where failures become exit codes."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from kube_sunset.cli import (
    analysis_commands,
    apply_command,
    costs_command,
    evictions_command,
    groups_command,
    savings_command,
    setup_commands,
)
from kube_sunset.cli.flags import with_flag_groups
from kube_sunset.cli.streams import note, write
from kube_sunset.model.errors import BadInputError, SunsetError

_COMMANDS = (
    analysis_commands.plan,
    analysis_commands.demo,
    analysis_commands.show,
    costs_command.costs,
    analysis_commands.explain,
    analysis_commands.nodes,
    analysis_commands.rightsize,
    groups_command.groups,
    analysis_commands.expand,
    evictions_command.evictions,
    setup_commands.config,
    setup_commands.snapshot,
    setup_commands.history,
    apply_command.apply,
    apply_command.uncordon,
    savings_command.savings,
    setup_commands.catalog,
    setup_commands.doctor,
)

# `--help` lists the commands in this order. A new one needs a place here.
_TASKS = {
    "Start here": ("demo", "plan"),
    "Look further into one way to save": ("rightsize", "groups", "explain", "nodes"),
    "Review a plan and carry it out": ("show", "apply", "uncordon"),
    "Account for the bill": ("costs", "savings"),
    "Deal with too little room": ("expand", "evictions"),
    "Gather inputs and check the setup": ("snapshot", "history", "catalog", "config", "doctor"),
}


class _ByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, names in _TASKS.items():
            listed = {name: self.commands[name] for name in names if name in self.commands}
            if listed:
                with formatter.section(task):
                    formatter.write_dl([(n.ljust(width), c.short_help) for n, c in listed.items()])


# Rich's help takes longer to import than everything else that `--help` needs.
app = typer.Typer(
    cls=_ByTask,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in _COMMANDS:
    # Without `short_help`, the list of commands cuts a long summary off.
    app.command(short_help=command.__doc__)(with_flag_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        write(f"kube-sunset {version('kube-sunset')}\n")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Says which Kubernetes nodes on EC2 to retire or swap, in which order, and what that saves.

    Start with `kube-sunset demo`, then run `kube-sunset plan` on your own cluster.
    """


def run(arguments: Sequence[str]) -> int:
    try:
        return app(list(arguments) or ["--help"], standalone_mode=False) or 0
    except SunsetError as error:
        note(f"error: {error}")
        return 2 if isinstance(error, BadInputError) else 1
    except typer.TyperException as error:
        note(f"error: {error.format_message().replace('Value error, ', '')}")
        return error.exit_code
    except typer.Abort:
        return 130
