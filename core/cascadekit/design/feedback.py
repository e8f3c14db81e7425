"""Feedback system control: ask for experiments, run them, and tell their results."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from cascadekit import Cascade, CascadeBuilder, DataError, ParameterError, as_frame, hint, seed_of
from cascadekit.design.constraints import Constraints, read_constraints
from cascadekit.design.goals import DIRECTIONS, is_direction, is_number
from cascadekit.design.options import Levels, Ranges, SpaceOptions, level_array, read_range
from cascadekit.design.problem import check_count
from cascadekit.design.space import RecipeSpace
from cascadekit.design.suggest import SAME, suggest

RESPONSE = "response"


class FeedbackLoop:
    """Drives a measured response towards a target, with no knowledge of the mechanism.

    The first experiments are spread evenly. Later ones come from `suggest`, on a model that is
    fitted to every result so far.

    Args:
        model: A cascade, a regressor or a registered name. A Gaussian process suits best.
        target: `"max"`, `"min"` or a value.
        bounds: `(low, high)` for each continuous input.
        levels: The allowed values of each other input.
        constraints: As in `optimize`.
        initial: How many results to gather before the model takes over. By default, twice the
            number of inputs, from 6 to 10, and always more than there are inputs.
        random_state: Seeds the experiments.

    Attributes:
        history: The experiments that were told, with their `response`.
        pending: Those that were asked for, and not yet told.
    """

    def __init__(
        self,
        model: Any,
        target: str | float,
        *,
        bounds: Ranges | None = None,
        levels: Levels | None = None,
        constraints: Constraints = (),
        initial: int | None = None,
        random_state: Any = None,
    ) -> None:
        if not (is_number(target) or is_direction(target)):
            raise ParameterError(f'target must be "max", "min" or a number: got {target!r}.')
        is_cascade = isinstance(model, Cascade | CascadeBuilder)
        self.model = clone(model) if is_cascade else Cascade().add("model", model)
        self.bounds, self.levels = SpaceOptions(bounds, levels).by_input()
        self.names = [*self.bounds, *self.levels]
        if RESPONSE in self.names:
            raise ParameterError(f"The history needs the name {RESPONSE!r}. Rename that input.")
        self.target = target
        self.seed = seed_of(random_state)
        self.constraints = read_constraints(constraints, self.names)
        self.space = self._space(self.bounds, self.levels)
        width = len(self.names)
        if initial is None:
            initial = max(min(2 * width, 10), 6, width + 1)
        self.initial = max(initial, 2)
        self.pending = self.space.frame(self.space.sample(2, np.random.default_rng(0))[:0])
        self.history = self.pending.assign(**{RESPONSE: 0.0})

    def _space(self, bounds: Ranges, levels: dict[str, list[Any]]) -> RecipeSpace:
        return RecipeSpace(
            self.names,
            {name: read_range(name, pair) for name, pair in bounds.items()},
            {name: level_array(values) for name, values in levels.items()},
            self.constraints,
        )

    def ask(self, n: int = 1) -> pd.DataFrame:
        """Choose experiments to run, none of them told or pending.

        Args:
            n: How many. A small grid may give fewer.

        Returns:
            A row per experiment, and a column per input.

        Raises:
            DataError: If every allowed experiment has been asked for.
        """
        check_count(n)
        if len(self.history) < self.initial or self._untried_level():
            asked = self._spread(n)
        else:
            asked = suggest(
                self.fitted(),
                self.target,
                n=n,
                bounds=self.bounds,
                levels=self.levels,
                constraints=self.constraints,
                infer=False,
                pending=self.pending,
                random_state=self.seed + len(self.history),
            )[self.names]
        self.pending = _joined(self.pending, asked)
        return asked

    def _untried_level(self) -> bool:
        """A model knows nothing of a category that it has not seen."""
        return any(
            not set(levels) <= set(self.history[self.names[j]])
            for j, levels in self.space.levels.items()
            if levels.dtype == object
        )

    def _spread(self, n: int) -> pd.DataFrame:
        points = self.space.sample(2048, np.random.default_rng(self.seed))
        points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
        used, inside = self.space.locate(_joined(self.history[self.names], self.pending))
        unused = points[~self.space.repeats(points, used[inside], SAME)]
        if not len(unused):
            raise DataError("Every allowed experiment has been asked for. Tell their results.")
        return self.space.frame(unused[:n])

    def tell(self, experiments: pd.DataFrame, responses: ArrayLike) -> None:
        """Record results.

        Args:
            experiments: Their inputs. They need not have been asked for.
            responses: A number for each. NaN drops an experiment that failed.

        Raises:
            DataError: If an input is missing, or the responses do not match the experiments.
        """
        experiments = pd.DataFrame(as_frame(experiments))
        values = np.ravel(responses).astype(float)
        for name in self.names:
            if name not in experiments:
                raise DataError(f"The experiments lack the input {name!r}.")
        if len(values) != len(experiments) or np.isinf(values).any():
            raise DataError(
                f"{len(experiments)} experiment(s) need as many finite responses: got {values}."
            )
        waiting = self.space.locate(self.pending)[0]
        told = self.space.locate(experiments)[0]
        # Match loosely: the amounts actually weighed out are rounded.
        self.pending = self.pending[~self.space.repeats(waiting, told, 20 * SAME)]
        results = experiments[self.names].assign(**{RESPONSE: values})
        self.history = _joined(self.history, results[~np.isnan(values)])

    def fix(self, name: str, value: Any) -> None:
        """Hold an input at one value from now on: at 0, to eliminate a drug that does nothing.

        Args:
            name: The input.
            value: Its value.

        Raises:
            ParameterError: If the loop has no such input.
        """
        if name not in self.names:
            raise ParameterError(f"{name!r} is no input of this loop. {hint(name, self.names)}")
        bounds = {key: pair for key, pair in self.bounds.items() if key != name}
        levels = self.levels | SpaceOptions(fixed={name: value}).by_input()[1]
        self.space = self._space(bounds, levels)
        self.bounds = bounds
        self.levels = levels

    def fitted(self) -> Any:
        """Return the model fitted to the results so far, for `potency` or `optimize`."""
        return clone(self.model).fit(self.history[self.names], self.history[RESPONSE])

    @property
    def best(self) -> pd.Series:
        """The experiment whose measured response is nearest to the target."""
        if self.history.empty:
            raise DataError("No result has been told yet.")
        response = self.history[RESPONSE]
        target = self.target
        if isinstance(target, str):
            return self.history.loc[(DIRECTIONS[target] * response).idxmin()]
        return self.history.loc[abs(response - target).idxmin()]


def _joined(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([part for part in (old, new) if len(part)] or [old], ignore_index=True)
