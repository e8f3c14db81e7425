"""What an estimator declares about the columns and the order of its table."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

from attrs import field, frozen

from cascadekit.errors import DataError
from cascadekit.table.frames import as_frame


def _column_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    if names is None:
        return ()
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


def _kinds_by_name(kinds: Any) -> dict[str, str]:
    given = kinds if isinstance(kinds, Mapping) else {}  # `fit` reports anything else.
    return {name: kind for name, kind in given.items() if isinstance(name, str)}


@frozen(kw_only=True)
class Roles:
    """What folds and features must respect, in an estimator and in all that wraps it.

    Attributes:
        group_column: The column of X whose rows are held out together. Inside a cascade the
            estimator does not see that column: it gets `fit(groups=...)` or `Training.groups`.
        find_groups: A function from X to a label per row, for groups that are not simply a
            column. It is asked only if the caller gives no groups.
        id_columns: Columns that name rows. `evaluate` shows them only to models that declare them.
        measured_columns: Columns that are known only after the fact. The estimator gets them for
            its training rows, and no other sees them.
        splitters: The `cv` of the estimator and of those inside it. If one of them splits forward
            in time, so does any number of folds around it.
        kinds: The declared kinds of columns, by name. Of two that differ, the first holds.
    """

    group_column: str | None = None
    find_groups: Callable[[Any], Any] | None = None
    id_columns: tuple[str, ...] = field(default=(), converter=_column_names)
    measured_columns: tuple[str, ...] = field(default=(), converter=_column_names)
    splitters: tuple[Any, ...] = ()
    kinds: Mapping[str, str] = field(factory=dict, converter=_kinds_by_name, hash=False)

    def __or__(self, other: "Roles") -> "Roles":
        """Return the roles that hold for both.

        Raises:
            DataError: If they name different columns of groups.
        """
        columns = {self.group_column, other.group_column} - {None}
        if len(columns) > 1:
            raise DataError(
                f"The models name different columns of groups: {sorted(map(str, columns))}."
            )
        return Roles(
            group_column=self.group_column or other.group_column,
            find_groups=self.find_groups or other.find_groups,
            id_columns=self.id_columns + other.id_columns,
            measured_columns=self.measured_columns + other.measured_columns,
            splitters=self.splitters + other.splitters,
            kinds={**other.kinds, **self.kinds},
        )

    def kinds_for(self, X: Any, own: Any = None) -> Any:
        """Choose the declared kinds for a fit.

        Args:
            X: The caller's table.
            own: The `kinds` of the estimator that is being fitted, which may give positions.

        Returns:
            Those, and these roles' kinds of the columns that X has. An estimator inside another
            may also declare columns that only it is given.
        """
        if not self.kinds or not isinstance(own, Mapping | None):
            return own
        names = set(map(str, X if type(X) is dict else getattr(as_frame(X), "columns", ())))
        present = {name: kind for name, kind in self.kinds.items() if name in names}
        return present | dict(own or {})

    def groups_for(self, X: Any, groups: Any) -> Any:
        """Return the caller's groups, or else the ones that `find_groups` finds, or None."""
        if groups is None and self.group_column is None and self.find_groups is not None:
            return self.find_groups(X)
        return groups


@runtime_checkable
class HasRoles(Protocol):
    """An estimator or a stage that declares its `Roles`. It need not inherit from this."""

    def declared_roles(self) -> Roles:
        """Return its own roles, joined with `roles_of` the estimators that it holds."""


@runtime_checkable
class LearnsOwnTargets(Protocol):
    """An estimator that takes gaps in `y`, and may hold stages with targets of their own."""

    def learns_own_targets(self) -> bool:
        """Tell whether it does, and so needs all targets at once, and the rows that lack them."""
