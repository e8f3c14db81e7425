"""`cascadekit new-plugin`: a package to start from."""

import shlex
from pathlib import Path

import click

from cascadekit.cli.support import say


@click.command("new-plugin")
@click.argument("name", type=click.Path(path_type=Path))
def new_plugin(name: Path) -> None:
    """Write a working plugin package to the folder NAME.

    It has a learner, a selector, a feeder, a diffusion model and their tests. The last part of
    NAME is the name of its distribution.

    \b
    Example:
      cascadekit new-plugin cascadekit-acme
    """
    from cascadekit.scaffold.package import write_package

    for file in write_package(name):
        say(f"Wrote {file}")
    say()
    say("Next:")
    say(f"  cd {shlex.quote(str(name))}")
    say("  python -m pip install --editable '.[test]'")
    say("  python -m pytest")
    say("  cascadekit plugins")
