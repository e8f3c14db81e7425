"""Feedback system control: ask for experiments, run them, and tell their results."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import DataError, ParameterError, as_frame, hint, seed_of
from cascadekit.design.constraints import Constraints, read_constraints
from cascadekit.design.first_runs import declared_space
from cascadekit.design.goals import Goals, Specs, check_goals, read_limits
from cascadekit.design.options import Levels, Ranges, SpaceOptions
from cascadekit.design.runs import Runs
from cascadekit.design.space import ROUNDING
from cascadekit.design.suggest import joined, suggest

RESPONSE = "response"


class FeedbackLoop:
    """Keeps the table of runs for `suggest`, from round to round.

    Args:
        model: A cascade, a regressor or a registered name. A Gaussian process suits best.
        target: `"max"`, `"min"` or a value, for one response named `response`. Or a dict of those
            by name. It may be left out if there are `specs`.
        specs: `(low, high)` by response, as in `optimize`.
        bounds: `(low, high)` for each continuous input.
        levels: The allowed values of each other input.
        constraints: As in `optimize`. None are inferred.
        log: As in `suggest`.
        initial: As in `suggest`.
        random_state: Seeds the experiments.

    Attributes:
        history: The experiments that gave a result, with their responses.
        pending: Those that were asked for, and not yet told.
        failed: Those that were told without any result.
    """

    def __init__(
        self,
        model: Any,
        target: Any = None,
        *,
        specs: Specs | None = None,
        bounds: Ranges | None = None,
        levels: Levels | None = None,
        constraints: Constraints = (),
        log: str | Collection[str] = (),
        initial: int | None = None,
        random_state: Any = None,
    ) -> None:
        check_goals(target)
        self.model = model
        self.goals = dict(target) if isinstance(target, Mapping) else {RESPONSE: target}
        if target is None:
            self.goals = {}
        self.specs = read_limits(specs)
        self.responses = list(self.goals | self.specs)
        if not self.responses:
            raise ParameterError('The loop needs a target, such as "max", or specs.')
        options = SpaceOptions(bounds, levels, infer=False, log=log).settled()
        self.names = declared_space(options).names
        self.options = options._replace(constraints=read_constraints(constraints, self.names))
        for name in set(self.responses) & set(self.names):
            raise ParameterError(f"The history needs the name {name!r}. Rename that input.")
        self.initial = initial
        self.seed = seed_of(random_state)
        space = declared_space(self.options)
        self.pending = space.frame(space.sample(2, np.random.default_rng(0))[:0])
        self.failed = self.pending
        self.history = self.pending.assign(**dict.fromkeys(self.responses, 0.0))

    def ask(self, n: int = 1) -> pd.DataFrame:
        """Choose experiments to run, none of them told or pending.

        Args:
            n: How many. A small grid may give fewer.

        Returns:
            A row per experiment, and a column per input.

        Raises:
            DataError: If every allowed experiment has been asked for.
        """
        asked = suggest(
            self.history,
            self.goals or None,
            specs=self.specs,
            n=n,
            pending=self.pending,
            failed=self.failed,
            learner=self.model,
            initial=self.initial,
            random_state=self.seed + len(self.history),
            **self.options._asdict(),
        )[self.names]
        self.pending = joined(self.pending, asked)
        return asked

    def tell(self, experiments: pd.DataFrame, responses: Any) -> None:
        """Record results.

        Args:
            experiments: Their inputs. They need not have been asked for.
            responses: A number for each or, for several responses, a table or dict with a column
                for each. An experiment with only NaN has failed, and is not asked for again.

        Raises:
            DataError: If an input is missing, or the responses do not match the experiments.
        """
        experiments = pd.DataFrame(as_frame(experiments))
        for name in self.names:
            if name not in experiments:
                raise DataError(f"The experiments lack the input {name!r}.")
        values = self._read(responses)
        if len(values) != len(experiments) or np.isinf(values).any(axis=None):
            raise DataError(
                f"{len(experiments)} experiment(s) need as many finite responses: got {responses}."
            )
        space = declared_space(self.options)
        waiting = space.locate(self.pending)[0]
        told = space.locate(experiments)[0]
        # Match loosely: the amounts actually weighed out are rounded.
        self.pending = self.pending[~space.repeats(waiting, told, ROUNDING)]
        inputs = experiments[self.names].reset_index(drop=True)
        has_result = values.notna().any(axis=1)
        self.history = joined(self.history, inputs.join(values)[has_result])
        self.failed = joined(self.failed, inputs[~has_result])

    def _read(self, responses: Any) -> pd.DataFrame:
        """Return a column of numbers for each response. A lone one needs no name."""
        if isinstance(responses, Mapping | pd.DataFrame) and set(self.responses) <= set(responses):
            return pd.DataFrame(responses)[self.responses].astype(float).reset_index(drop=True)
        if len(self.responses) > 1:
            raise DataError(f"The responses must be a table with the columns {self.responses}.")
        return pd.DataFrame(np.ravel(responses).astype(float), columns=self.responses)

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
        # Without its bounds, an input would lose the log scale that they implied.
        options = self.options._replace(log=self.options.logged).through({name: value}).settled()
        declared_space(options)  # A value that cannot be is refused before it is kept.
        self.options = options

    def fitted(self) -> Any:
        """Return the model fitted to the results so far, for `potency` or `optimize`."""
        return Runs(self.history, self.goals, self.specs, self.options).fitted(self.model)

    @property
    def best(self) -> pd.Series:
        """The experiment that measured best, of those that meet the specs or else come nearest."""
        measured = self.history[self.responses].dropna()
        if measured.empty:
            raise DataError("No result has been told yet.")
        goals = Goals(
            [self.goals.get(name) for name in self.responses],
            [self.specs.get(name) for name in self.responses],
            np.array([measured.min(), measured.max(), measured.std(ddof=0)]),
        )
        values = measured.to_numpy()
        margins = goals.margins(values)
        shortfall = -margins.clip(max=0).sum(axis=1)
        loss = goals.loss(values) if self.goals else -margins.min(axis=1)
        return self.history.iloc[measured.index[np.lexsort([loss, shortfall])[0]]]
