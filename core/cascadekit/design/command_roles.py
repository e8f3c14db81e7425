"""What each column of a command's table is: from the options first, and then from the cells."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit.cli import support
from cascadekit.cli.support import Choice, Reading, TrainingTable, bundle

if TYPE_CHECKING:
    from cascadekit.design import QuadraticSurface
    from cascadekit.design.command_options import Where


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


def declared_inputs(names: Sequence[str], where: Where, texts: Iterable[str] = ()) -> list[str]:
    """Name the columns that the options treat as inputs. `texts` are terms, or lists of axes."""
    # A response or a misspelling among them is refused later, by the option's own reader.
    settings = [*where.bounds, *where.levels, *where.fix]
    typed = [item[: sign.start()] for item in settings for sign in re.finditer("=", item)]
    typed += [name for item in where.free for name in (item, *item.split(","))]
    found = [name for name in names if _plain(name) in map(_plain, typed)]
    for name in names:
        word = re.compile(rf"(?<![^\W\d]){re.escape(name)}(?!\w)")
        if any(word.search(text) for text in (*where.constraints, *texts)):
            found.append(name)
    return list(dict.fromkeys(found))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def read_runs(
    sheet: support.Sheet, choice: Choice, inputs: Sequence[str], surface: Surface
) -> tuple[TrainingTable, str | None]:
    """Return the table of factors and responses, and the blocks' column. Print each one's role.

    Only a surface keeps the blocks in the table.
    """
    import pandas as pd

    from cascadekit.design.roles import find_roles

    blocks = None if surface.blocks is None else sheet.find(surface.blocks)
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

    data = data.without_unused()
    X = data.X.drop(columns=[*left_out, blocks], errors="ignore")
    kinds = {name: kind for name, kind in data.kinds.items() if name in X}
    # Declared, so that the model does not take them for counters again.
    kinds |= {name: data.schema.kind(name) for name in data.schema.numbering if name in X}
    data = data._replace(X=X, kinds=kinds)
    for name, fact in data.facts().items():
        support.note(f"{name}: {fact}")
    if blocks is not None:
        labels = sheet.labels(blocks).loc[X.index]
        support.note(f"Blocks: {blocks} ({labels.nunique()})")
        data = data._replace(X=X.assign(**{blocks: pd.Series(labels, dtype="category")}))
    return data, blocks
