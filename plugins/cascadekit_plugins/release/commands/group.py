"""The `release` group of commands."""

import click

from cascadekit_plugins.release.commands.compare import compare
from cascadekit_plugins.release.commands.fit import fit
from cascadekit_plugins.release.forecast.command import predict


@click.group(commands=[fit, compare, predict])
def release() -> None:
    """Fit, compare and predict drug release profiles.

    \b
    Examples:
      cascadekit release fit profiles.csv --time Hours --release Released --by Batch
      cascadekit release compare tablets.xlsx --by Batch --unit Tablet --reference R1
      cascadekit release predict long.csv planned.csv --by Batch --report curves.html
    """
