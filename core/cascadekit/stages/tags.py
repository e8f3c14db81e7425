"""The tags by which a stage tells the engine what it needs, and what work can be saved."""

from attrs import fields_dict, frozen

from cascadekit.table.strays import Follows


@frozen(kw_only=True)
class Tags:
    """A stage's finer traits, read as `stage.tags`. Most stages leave them all at their defaults.

    Declare one as a class attribute, a property or a parameter of that name, such as
    `uses_splits = False`.

    Attributes:
        lazy: Whether `output` may ask a parent in `reads` for only some rows, or for none.
        uses_splits: Whether `train` may call `Training.splits`.
        uses_names: Whether the fitted state may depend on the parents' names.
        reads_table: Whether `output` may look at `query.X`.
        has_probabilities: Whether the output, in classification, holds probabilities.
        takes_target_gaps: Whether `train` takes a `y` with NaN. If not, the stage gets only rows
            that have its target, and is fitted once per target where their gaps differ.
        has_own_targets: Whether the stage holds others with targets of their own, as a nested
            cascade may. It then gets all targets at once, and the rows without any as well.
        trains_on_folds: If set, the stage trains only on the test rows of this many first splits,
            and its parents are not fitted for the others. For a selector on a large table.
        follows: Which far-out rows a `Regressor` can fit without harm to the rest, and so gets
            unclipped: those on the others' `"curves"` or `"lines"`, or only those that `"labels"`
            set apart.
        keeps_places: Whether a column that is not used, such as a constant one, still has a place
            in the matrix of `learn`. For a stage that goes by positions, as in an image.
    """

    lazy: bool = True
    uses_splits: bool = True
    uses_names: bool = True
    reads_table: bool = True
    has_probabilities: bool = True
    takes_target_gaps: bool = False
    has_own_targets: bool = False
    trains_on_folds: int | None = None
    follows: Follows = "curves"
    keeps_places: bool = False


TAG_NAMES = frozenset(fields_dict(Tags))


def declared_tags(stage: object) -> Tags:
    """Gather the tags that a stage or its class declares."""
    return Tags(**{name: getattr(stage, name) for name in TAG_NAMES})
