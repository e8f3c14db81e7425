"""Stages that put together the outputs of parents with targets of their own. They learn nothing."""

from collections.abc import Sequence

import numpy as np

from cascadekit import Array, GraphError, Query, Saved, SavedState, Stage, State, Training, Wiring


class Combiner(Stage):
    """What `Join` and `Product` share."""

    task = "regression"
    cross_fitted = False
    lazy = False
    uses_splits = False
    reads_table = False
    takes_target_gaps = True

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        if not wiring.parents or "transformer" in wiring.parents.values():
            raise GraphError(f"{type(self).__name__} combines learners: name them in `after`.")

    def trains_on(self, parents: Sequence[str]) -> Sequence[str]:
        return ()


class Join(Combiner):
    """Predicts each of several targets by the last of its parents that learns it.

    Attributes:
        sources_: For each target, the parent that predicts it and the column of its output.
    """

    def train(self, rows: Training) -> None:
        sources: dict[str, tuple[str, int]] = {}
        for parent in rows.parents:
            learned = rows.other_targets.get(parent, rows.target)
            if learned.classes is None:
                sources |= {name: (parent, column) for column, name in enumerate(learned.names)}
        for name in rows.target.names:
            if name not in sources:
                raise GraphError(f"No parent predicts {name!r}. Add one with learns={name!r}.")
        self.sources_ = [sources[name] for name in rows.target.names]

    def output(self, query: Query) -> Array:
        return np.column_stack([query.parent(name)[:, column] for name, column in self.sources_])

    def write_state(self) -> State:
        parents, columns = zip(*self.sources_, strict=True)
        return {"parents": list(parents), "columns": list(columns)}

    def read_state(self, state: SavedState) -> None:
        self.sources_ = list(zip(state.value("parents"), state.value("columns"), strict=True))


class Product(Combiner):
    """Multiplies its parents' predictions. A classifier gives the chance of its second class.

    Attributes:
        classifiers_: The parents that are classifiers.
    """

    saved_fields = Saved(classifiers_=Saved.instance(list))

    def train(self, rows: Training) -> None:
        self.classifiers_ = []
        for parent, learned in rows.other_targets.items():
            if learned.classes is None:
                continue
            if len(learned.classes) != 2:
                raise GraphError(f"A product needs two classes, and {parent!r} has other than two.")
            self.classifiers_.append(parent)

    def output(self, query: Query) -> Array:
        product = np.ones((len(query), 1))
        for name in query.parents:
            factor = query.parent(name)
            product = product * (factor[:, 1:] if name in self.classifiers_ else factor)
        return product
