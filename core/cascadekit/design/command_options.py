"""The options that `optimize` and `suggest` share, and what their text means for a model."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit.cli import support
from cascadekit.cli.support import bundle

if TYPE_CHECKING:
    from cascadekit import Cascade, Columns

LIMIT_EXAMPLE = "Hardness=60:75, Modulus=1000: or 7=40:60"


class Wishes(NamedTuple):
    """What the user wants of the responses."""

    goals: tuple[str, ...]
    curve: str | None
    limits: tuple[str, ...]

    def responses(self) -> list[str]:
        """Return the names in the goals and the limits, as they were typed."""
        named = [goal for goal in self.goals if "=" in goal]
        pairs = [_split(goal, "--goal", "Yield=max") for goal in named]
        pairs += [_split(limit, "--limit", LIMIT_EXAMPLE) for limit in self.limits]
        return [name for name, _ in pairs]

    @property
    def are_quantities(self) -> bool:
        """Whether the goals are such as no class can be. A number could be either."""
        directions = [goal.rpartition("=")[2].strip().lower() for goal in self.goals]
        return bool(self.limits) or not {"max", "min"}.isdisjoint(directions)

    @property
    def has_value(self) -> bool:
        """Whether some goal is a number."""
        ends = [_number_or_text(goal.rpartition("=")[2]) for goal in self.goals]
        return not all(isinstance(end, str) for end in ends)

    def target(self, model: Any, named: str | None) -> Any:
        """Return the `target` of `optimize`. A goal without a name is for the response `named`."""
        from cascadekit import CurveModel, fitted_cascade

        cascade = fitted_cascade(model)
        if self.curve is not None:
            if self.goals or not isinstance(model, CurveModel):
                raise click.UsageError(
                    "--curve is for a model of release, and goes without --goal."
                )
            points = [_split(point, "--curve", "1=20,4=55") for point in self.curve.split(",")]
            numbers = [(_number(t, "--curve"), _number(value, "--curve")) for t, value in points]
            return _once(numbers, "--curve")
        if not self.goals:
            return None
        if len(self.goals) == 1 and cascade.task == "classification":
            return self.goals[0]
        if len(self.goals) == 1 and "=" not in self.goals[0] and named is None:
            return _goal(self.goals[0])
        written = [goal if "=" in goal or not named else f"{named}={goal}" for goal in self.goals]
        pairs = [_split(goal, "--goal", "Yield=max") for goal in written]
        return _once([(_response(model, n, "--goal"), _goal(text)) for n, text in pairs], "--goal")

    def specs(self, model: Any) -> dict[Any, tuple[float | None, float | None]]:
        """Return the `specs` of `optimize`."""
        pairs = []
        for limit in self.limits:
            name, text = _split(limit, "--limit", LIMIT_EXAMPLE)
            ends = _split(text, "--limit", LIMIT_EXAMPLE, ":")
            low, high = (_number(end, "--limit") if end else None for end in ends)
            pairs.append((_response(model, name, "--limit"), (low, high)))
        return _once(pairs, "--limit")


wish_options = bundle(
    "wishes",
    Wishes,
    click.option(
        "--goal",
        "goals",
        multiple=True,
        metavar="[NAME=]max|min|VALUE",
        help="What a prediction should be, or a classifier's class. Repeatable.",
    ),
    click.option(
        "--curve", metavar="TIME=RELEASE,...", help="A target curve, for a model of release."
    ),
    click.option(
        "--limit",
        "limits",
        multiple=True,
        metavar="NAME=LOW:HIGH",
        help="A response's specification, or a release window by time. An end may be empty.",
    ),
)


class Where(NamedTuple):
    """Where the user says to look."""

    bounds: tuple[str, ...]
    levels: tuple[str, ...]
    fix: tuple[str, ...]
    constraints: tuple[str, ...]
    log: tuple[str, ...]
    free: tuple[str, ...]
    no_infer: bool

    def settings(self, cascade: Cascade) -> dict[str, Any]:
        """Return the keywords of `optimize` that say so."""
        columns = cascade.columns_
        # Measured columns are found too, so that the error can say why they cannot be chosen.
        names = [*columns.names, *cascade.measured_columns]
        return self._read(names, partial(_value, columns))

    def declared(self, names: Sequence[str], labelled: Collection[str]) -> dict[str, Any]:
        """Return the same for a sheet with these columns, before there is a model."""

        def value(name: str, text: str, flag: str) -> Any:
            return text.strip() if name in labelled else _number_or_text(text)

        settings = self._read(names, value)
        # One word among an input's levels makes labels of them all.
        texts = self._read(names, lambda name, text, flag: text.strip())
        for name, levels in settings["levels"].items():
            if any(isinstance(level, str) for level in levels):
                settings["levels"][name] = texts["levels"][name]
        return settings

    def _read(self, names: Sequence[str], value: Callable[[str, str, str], Any]) -> dict[str, Any]:
        bounds = _by_column(self.bounds, names, "--bound", "pH=4:8")
        levels = _by_column(self.levels, names, "--levels", "dose=0,5,10")
        fixed = _by_column(self.fix, names, "--fix", "pH=7")
        ends = {name: _split(text, "--bound", "pH=4:8", ":") for name, text in bounds.items()}
        return {
            "bounds": {
                name: tuple(value(name, end, "--bound") for end in pair)
                for name, pair in ends.items()
            },
            "levels": {
                name: [value(name, part, "--levels") for part in text.split(",")]
                for name, text in levels.items()
            },
            "fixed": {name: value(name, text, "--fix") for name, text in fixed.items()},
            "constraints": self.constraints,
            "log": support.find_columns(names, self.log),
            "free": support.find_columns(names, self.free),
            "infer": not self.no_infer,
        }


where_options = bundle(
    "where",
    Where,
    click.option(
        "--bound",
        "bounds",
        multiple=True,
        metavar="COLUMN=LOW:HIGH",
        help="An input's range. By default, that of the training rows.",
    ),
    click.option("--levels", multiple=True, metavar="COLUMN=A,B,...", help="Its allowed values."),
    click.option("--fix", multiple=True, metavar="COLUMN=VALUE", help="Hold an input at a value."),
    click.option(
        "--constraint",
        "constraints",
        multiple=True,
        metavar="TEXT",
        help="Such as 'a + b + c = 100' or 'water <= 0.5*cement'.",
    ),
    click.option(
        "--log",
        multiple=True,
        metavar="COLUMNS",
        help="Search and model these by orders of magnitude. Bounds 1,000-fold apart imply it.",
    ),
    click.option(
        "--free",
        multiple=True,
        metavar="COLUMNS",
        help="Infer nothing about these from the runs: no sum, no label, no whole numbers.",
    ),
    click.option("--no-infer", is_flag=True, help="Make every input free."),
)


def _response(model: Any, name: str, flag: str) -> str | float:
    from cascadekit import CurveModel, fitted_cascade

    cascade = fitted_cascade(model)
    if isinstance(model, CurveModel):
        if not cascade.measured_columns:
            return _number(name, flag)
        try:
            return float(name)
        except ValueError:
            return support.find_column(cascade.measured_columns, name)
    names = [*cascade.target_.names, *cascade.measured_columns, *cascade.columns_.names]
    return support.find_column(list(dict.fromkeys(names)), name)


def _goal(text: str) -> str | float:
    return text.lower() if text.lower() in ("max", "min") else _number(text, "--goal")


def _value(columns: Columns, name: str, text: str, flag: str) -> Any:
    text = text.strip()
    if name in columns.levels:
        return {str(level): level for level in columns.levels[name]}.get(text, text)
    if columns.dtypes.get(name) == "bool":
        return click.BOOL.convert(text, None, None)
    return _number(text, flag) if columns.kind(name) == "number" else text


def _number_or_text(text: str) -> Any:
    try:
        number = float(text)
    except ValueError:
        return text.strip()
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _by_column(
    items: Iterable[str], names: Sequence[str], flag: str, example: str
) -> dict[str, str]:
    pairs = []
    for item in items:
        # Both may hold "=": a name such as "T=0.5", and a value such as a molecule's SMILES.
        spelled = [name for name in names if item.startswith(f"{name}=")]
        if spelled:
            name = max(spelled, key=len)
            pairs.append((name, item.removeprefix(f"{name}=")))
        else:
            name, text = _split(item, flag, example)
            pairs.append((support.find_column(names, name), text))
    return _once(pairs, flag)


def _once(pairs: list[tuple[Any, Any]], flag: str) -> dict[Any, Any]:
    keys = [key for key, _ in pairs]
    for key in keys:
        if keys.count(key) > 1:
            raise click.BadParameter(f"{key!r} is given twice. Keep one.", param_hint=flag)
    return dict(pairs)


def _split(text: str, flag: str, example: str, sign: str = "=") -> tuple[str, str]:
    before, found, after = text.rpartition(sign)
    if not found:
        raise click.BadParameter(f"Write it as {example}: got {text!r}.", param_hint=flag)
    return before.strip(), after.strip()


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number.", param_hint=flag) from None
