"""A function of the caller's own cells, as a stage."""

from collections.abc import Callable
from typing import Any, Self

import pandas as pd

from cascadekit import Featurizer, ParameterError, Wiring, component


@component
class Featurize(Featurizer):
    """Makes features with a function that learns nothing, once for each distinct row.

        Cascade().add("desc", Featurize(describe), columns="smiles").add("top", "forest", "desc")

    Args:
        function: Takes a DataFrame of the stage's columns, as the caller wrote them, and returns
            a row of numbers for each row: see `Featurizer.featurize`. Give it a `code_version`
            for `memory=` to keep its results, and list it in `trusted` to load a saved model.
    """

    function: Callable[[pd.DataFrame], Any] | None = None

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        if not callable(self.function):
            raise ParameterError(
                f"Featurize takes a function from a DataFrame to numbers: got {self.function!r}."
            )

    def featurize(self, cells: pd.DataFrame) -> Any:
        assert self.function is not None
        return self.function(cells)

    def __sklearn_clone__(self) -> Self:
        # A callable object may hold a large pretrained model, and there is no fit to undo in it.
        return type(self)(**self.get_params(deep=False))
