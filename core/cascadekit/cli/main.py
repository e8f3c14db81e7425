"""The `cascadekit` program: finds commands, and turns every failure into one line."""

import errno
import os
import pkgutil
import sys
import warnings
from typing import Any

import click

from cascadekit.cli.support import note
from cascadekit.cli.support.terminal import note_once
from cascadekit.errors import CascadeError, hint
from cascadekit.table.notes import told_to
from cascadekit.text import printable
from cascadekit_registry import RegistryError, active_registry

OWN_COMMANDS = {
    "fit": "cascadekit.cli.fit:fit",
    "predict": "cascadekit.cli.predict:predict",
    "plugins": "cascadekit.cli.plugins:plugins",
    "new-plugin": "cascadekit.cli.scaffold:new_plugin",
}

BAD_INPUT = 1
UNEXPECTED = 70
INTERRUPTED = 130
DEBUG = "CASCADEKIT_DEBUG"


class Program(click.Group):
    """Imports a command when it is asked for, so that a broken one stops no other."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*OWN_COMMANDS, *(e.name for e in active_registry().entries("command"))})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        try:
            if cmd_name in OWN_COMMANDS:
                command = pkgutil.resolve_name(OWN_COMMANDS[cmd_name])
            elif cmd_name in self.list_commands(ctx):
                command = active_registry().load("command", cmd_name)
            else:
                return None
        except (RegistryError, ImportError) as error:
            return _unavailable(cmd_name, str(error))
        if not isinstance(command, click.Command):
            return _unavailable(
                cmd_name, f"What is registered as {cmd_name!r} is no click command."
            )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in OWN_COMMANDS and not ctx.resilient_parsing:
            known = self.list_commands(ctx)
            if args[0] not in known:
                ctx.fail(f"No such command {args[0]!r}. {hint(args[0], known)}")
        return super().resolve_command(ctx, args)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Run a command and exit with its status."""
        kwargs["standalone_mode"] = False
        with warnings.catch_warnings(), told_to(note_once):
            warnings.showwarning = lambda message, *_, **__: _tell("Warning", str(message))
            try:
                status: Any = super().main(*args, **kwargs)
            except click.exceptions.NoArgsIsHelpError as error:
                error.show()
                status = error.exit_code
            except Exception as error:
                if os.environ.get(DEBUG):
                    raise
                message, status = _explain(error)
                _tell("Error", message)
        sys.exit(status if type(status) is int else 0)


def _tell(kind: str, message: str) -> None:
    note(f"{kind}: {' '.join(filter(None, map(str.strip, message.splitlines())))}")


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, click.UsageError) and error.ctx:
        return f"{error.format_message()} See '{error.ctx.command_path} --help'.", error.exit_code
    if isinstance(error, click.ClickException):
        return error.format_message(), error.exit_code
    if isinstance(error, click.Abort):
        return "Interrupted.", INTERRUPTED
    if isinstance(error, CascadeError | RegistryError):
        return str(error), BAD_INPUT
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}.", BAD_INPUT
    if full := _full_disk(error):
        return f"The output cannot be written: {full.strerror}.", BAD_INPUT
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns.", BAD_INPUT
    return f"Unexpected {type(error).__name__}: {error} (set {DEBUG}=1 to see where).", UNEXPECTED


def _full_disk(error: BaseException | None) -> OSError | None:
    """Return the error, or its cause, if that is a full disk or quota."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return error
        error = error.__cause__
    return None


def _unavailable(name: str, reason: str) -> click.Command:
    def refuse(arguments: tuple[str, ...]) -> None:
        raise click.ClickException(reason)

    return click.Command(
        name,
        context_settings={"ignore_unknown_options": True},
        callback=refuse,
        params=[click.Argument(["arguments"], nargs=-1)],
        help=printable(reason),
        short_help="Unavailable: run it to see why.",
    )


@click.group("cascadekit", cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cascadekit", message="cascadekit %(version)s")
def main() -> None:
    """Fit, compare and use cascades of models on CSV, TSV, xlsx, ods and Parquet files.

    \b
    Examples:
      cascadekit compare --example
      cascadekit compare trials.xlsx --target Strength --report report.html
      cascadekit fit trials.xlsx --target Strength --output strength.cascade
      cascadekit predict strength.cascade planned.csv --interval 0.9
    """
