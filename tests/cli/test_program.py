import re
import subprocess
import sys
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from cascadekit.cli.main import main
from cascadekit_registry import Registry, hookimpl, use_registry

HELP = """
import sys
from cascadekit.cli.main import main
from click.testing import CliRunner
for name in ["", *main.list_commands(None)]:
    result = CliRunner().invoke(main, [*name.split(), "--help"])
    assert result.exit_code == 0 and "Unavailable" not in result.stdout, result.output
    assert "Example" in result.stdout, name
print(sorted({"numpy", "pandas", "sklearn", "rich", "pyarrow"} & sys.modules.keys()))
"""


def test_every_help_has_examples_and_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", "[]\n")


def test_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "cascadekit", "fitt"], capture_output=True)
    assert done.returncode == 2
    assert done.stderr.startswith(b"Error: No such command 'fitt'. Did you mean 'fit'?")


@pytest.fixture
def plugin_commands():
    def failing(error):
        def fail():
            raise error

        return click.Command("fail", callback=fail)

    @hookimpl
    def register_commands(register):
        register("absent", "no_such_module:command")
        register("odd", 42)
        register("works", click.Command("works", callback=lambda: click.echo("done")))
        register("faulty", failing(RuntimeError("two\nlines \x1b[31m")))
        register("stopped", failing(KeyboardInterrupt()))

    registry = Registry()
    registry.add_plugin(SimpleNamespace(register_commands=register_commands), "acme")
    with use_registry(registry):
        yield


@pytest.mark.usefixtures("plugin_commands")
def test_a_broken_command_stops_nothing_else():
    listing = CliRunner().invoke(main, ["--help"])
    assert listing.exit_code == 0
    assert {"absent", "odd"} <= set(re.findall(r"(\w+) +Unavailable", listing.stdout))
    assert CliRunner().invoke(main, ["works"]).stdout == "done\n"


@pytest.mark.usefixtures("plugin_commands")
@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("absent --flag", 1, "The command 'absent' of acme cannot be imported"),
        ("odd", 1, "is no click command"),
        ("works --flag", 2, "See 'cascadekit works --help'"),
        ("faulty", 70, r"Unexpected RuntimeError: two lines \x1b[31m"),
        ("stopped", 130, "Interrupted"),
    ],
)
def test_a_failure_is_one_line_and_a_status(command, status, message):
    result = CliRunner().invoke(main, command)
    [line] = result.stderr.strip().splitlines()
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in line


@pytest.mark.usefixtures("plugin_commands")
def test_debugging_shows_the_exception():
    result = CliRunner().invoke(main, "faulty", env={"CASCADEKIT_DEBUG": "1"})
    assert isinstance(result.exception, RuntimeError)
