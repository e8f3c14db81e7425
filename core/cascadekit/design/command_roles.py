"""What each column of a command's table is: from the options first, and then from the cells."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit.cli import support
from cascadekit.cli.support import Choice, Reading, TrainingTable, bundle

if TYPE_CHECKING:
    from cascadekit.design import QuadraticSurface
    from cascadekit.design.run_sheet import RunSheet


class Surface(NamedTuple):
    """What the user says of the surfaces to fit."""

    quadratic: bool = False
    terms: str | None = None
    scale: str | None = None
    blocks: str | None = None

    def check(self, choice: Choice) -> None:
        """Refuse the options that would have no effect."""
        for name in ("terms", "scale", "blocks"):
            if getattr(self, name) is not None and not self.quadratic:
                raise click.UsageError(f"--{name} goes with --quadratic.")
        if self.quadratic and choice.task == "classification":
            raise click.UsageError("--quadratic fits quantities, and --task asks for classes.")

    def model(self, data: TrainingTable, blocks: str | None, seed: int) -> QuadraticSurface:
        """Return the surface, unfitted."""
        from cascadekit.design import QuadraticSurface

        terms: Any = self.terms or "reduced"
        if terms not in ("full", "reduced"):
            terms = [term.strip() for term in terms.split(",")]
        return QuadraticSurface(
            random_state=seed,
            terms=terms,
            scale=self.scale or "auto",
            blocks=blocks,
            kinds=dict(data.kinds),
        )


surface_options = bundle(
    "surface",
    Surface,
    click.option(
        "--quadratic", is_flag=True, help="Fit quadratic surfaces to DATA, with their ANOVA."
    ),
    click.option(
        "--terms",
        metavar="reduced|full|TERMS",
        help="The surfaces' terms, such as A,B,A*B,A^2.  [default: reduced]",
    ),
    click.option(
        "--scale",
        type=click.Choice(["auto", "linear", "log"]),
        help="On which the surfaces fit the responses.  [default: auto]",
    ),
    click.option("--blocks", metavar="COLUMN", help="Says in which block each run was made."),
)


def refuse_table_options(choice: Choice, reading: Reading) -> None:
    """Refuse the options about a table, which a saved model would leave without effect."""
    given = [name for name, value in choice._asdict().items() if value and name != "targets"]
    flags = [f"--{name.replace('kinds', 'kind')}" for name in given]
    if reading != Reading():
        flags.append("An option on reading files")
    if flags:
        raise click.UsageError(f"{flags[0]} is for DATA. A saved model has settled its columns.")


def _named_inputs(runs: RunSheet, surface: Surface) -> list[str]:
    """Name the columns that an option treats as inputs."""
    names = runs.sheet.names
    named = set(runs.options.named_inputs)
    text = "\n".join(map(str, [*runs.options.constraints, surface.terms or ""]))  # type: ignore[misc]
    # The longest first, since one name may be part of another.
    for name in sorted(filter(None, names), key=len, reverse=True):
        text, found = re.subn(rf"(?<![^\W\d]){re.escape(name)}(?!\w)", " ", text)
        if found:
            named.add(name)
    return [name for name in names if name in named]


def keep_to_listed(runs: RunSheet) -> None:
    """Leave out what the user's list of inputs rules out, before those columns are read."""
    import pandas as pd

    from cascadekit import listed
    from cascadekit.design.roles import unlisted

    if runs.choice.features or not runs.declared:
        return
    sheet = runs.whole if runs.results else runs.whole.take([])
    others = pd.DataFrame({name: sheet.labels(name) for name in runs.others()})
    inputs = pd.DataFrame({name: sheet.labels(name) for name in runs.declared})
    if names := unlisted(others, inputs):
        support.note(
            f"Not taken as inputs: {listed(names)}. For one that is, give --bound or --levels."
        )
        runs.choice = runs.choice._replace(drop=(*runs.choice.drop, *names))


def training_table(runs: RunSheet, surface: Surface) -> tuple[TrainingTable, str | None]:
    """Return the table of factors and responses, and the blocks' column. Print each one's role.

    Only a surface keeps the blocks in the table.
    """
    import pandas as pd

    from cascadekit.design.roles import find_roles

    sheet = runs.sheet
    choice = runs.choice
    inputs = _named_inputs(runs, surface)
    blocks = None if surface.blocks is None else sheet.find(surface.blocks)
    if blocks in (*inputs, *choice.targets):
        raise click.UsageError(f"{blocks!r} has another role, so it cannot be the --blocks.")
    if blocks is not None:
        choice = choice._replace(drop=(*choice.drop, blocks))
    data = choice.table(sheet, needed=inputs)
    declared = {*inputs, *support.find_columns(sheet.names, choice.features)}
    declared |= {sheet.find(name) for name, _ in choice.kinds}
    offered = data.X.drop(columns=list(data.measured))
    roles = find_roles(offered, pd.DataFrame(data.y), data.schema, declared, blocks is not None)
    blocks = blocks or roles.blocks
    left_out = dict(roles.left_out)
    if blocks is not None and not surface.quadratic:
        left_out[blocks] = "it says in which block each run was made"
        blocks = None
    for name, reason in left_out.items():
        support.note(f"Left out column {name!r}: {reason}. If it is a factor, use --features.")

    if roles.assumed:
        support.note(
            f"Taken as set by you: {', '.join(roles.assumed)}. Name any that is a result in "
            "--measured or --drop."
        )

    # An input with bounds or levels stays, even if it has not varied yet.
    kept = {*data.without_unused().X, *runs.declared} - {*left_out, blocks}
    X = data.X[[name for name in data.X if name in kept]]
    kinds = {name: kind for name, kind in data.kinds.items() if name in X}
    # Declared, so that the model does not take them for counters again.
    counts = [name for name in X if name in data.schema.numbering or X[name].dtype.kind == "i"]
    kinds = {name: data.schema.kind(name) for name in counts if name in data.schema.used} | kinds
    data = data._replace(X=X, kinds=kinds)
    for name, fact in data.facts().items():
        support.note(f"{name}: {fact}")
    if blocks is not None:
        labels = sheet.labels(blocks).loc[X.index]
        support.note(f"Blocks: {blocks} ({labels.nunique()})")
        data = data._replace(X=X.assign(**{blocks: pd.Series(labels, dtype="category")}))
    return data, blocks
