"""What a converter is given, and how the converter of a stage is found."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from cascadekit import Columns, Encoder, Predictor, Stage, holds_rows, listed
from cascadekit_onnx.encoding import encode
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Graph, Tensor
from cascadekit_registry import RegistryError, active_registry


class Answer(NamedTuple):
    """What a converter returns if its stage overrides `decide`.

    Attributes:
        output: What `Stage.output` gives.
        decision: What `Stage.decide` gives, as int64. None if there is no class, or it is unknown.
    """

    output: Tensor
    decision: Tensor | None


class Conversion:
    """The graph of one model, and what is found out while its stages are converted."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.refused_rows: list[Tensor] = []
        self.holding_rows: dict[str, None] = {}
        self.stage_names: list[str] = []
        self._converters = _registered_converters()

    def converter(self, part: object, columns: Columns) -> Callable[..., Any]:
        """Find the converter of a part's own class. A subclass may predict otherwise."""
        self.note_rows(part)
        name = self._converters.get(type(part))
        if name is None:
            raise ExportError(
                f"{type(part).__name__} has no converter. It is given the columns "
                f"{listed(map(repr, columns.used), 5)}. Use another stage, compute its output "
                "before the model, or register a converter with the hook `register_converters`."
            )
        return active_registry().load("converter", name)

    @contextmanager
    def converting(self, name: str) -> Iterator[None]:
        """Make a stage the current one, which notices and errors name."""
        self.stage_names.append(name)
        yield
        # After an error the name stays, for the message.
        self.stage_names.pop()

    @property
    def current_stage(self) -> str:
        """The name of the current stage, after those of the cascades that it is in."""
        return "/".join(self.stage_names)

    def has_converter(self, part: object) -> bool:
        """Tell whether one is registered for a part's own class."""
        return type(part) in self._converters

    def note_rows(self, part: object) -> None:
        """Remember the current stage if this part of it holds training rows."""
        if holds_rows(part):
            self.holding_rows[self.current_stage] = None


def _registered_converters() -> dict[type, str]:
    registry = active_registry()
    names = {}
    for entry in registry.entries("converter"):
        name = entry.name
        # A model cannot hold a stage whose package does not import.
        with suppress(RegistryError, ImportError):
            stage = pkgutil.resolve_name(name) if ":" in name else registry.load("stage", name)
            names[stage] = name
    return names


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows to predict, as tensors: to a converter what `Query` is to a stage.

    Attributes:
        columns: The schema of the stage's table.
        parents: Each parent's output by name, if the stage `reads` it.
        asked: For the parents that a lazy stage asks for some rows only, a column that marks those.
    """

    conversion: Conversion
    values: Tensor
    columns: Columns
    parents: Mapping[str, Tensor] = field(default_factory=dict)
    asked: dict[str, Tensor] = field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        """The graph that the tensors belong to."""
        return self.conversion.graph

    def cells(self, positions: Any) -> Tensor:
        """Return some columns as in `Table.values`: numbers and codes, with NaN for a gap.

        Raises:
            ExportError: If one of them holds text or dates.
        """
        self._require_readable(positions)
        return self._take(positions)

    def encoded(self, encoder: Encoder) -> Tensor:
        """Return the matrix that an encoder makes, such as the `X` of a learner's `infer`.

        Raises:
            ExportError: If it reads text or dates.
        """
        self._require_readable(np.unique(encoder.origin))
        return encode(encoder, self.values)

    def select(self, names: Sequence[str]) -> Rows:
        """Keep only some columns."""
        values = self._take([self.columns.position(name) for name in names])
        return Rows(self.conversion, values, self.columns.select(names))

    def join(self, values: Tensor, names: Sequence[str]) -> Rows:
        """Add columns of numbers."""
        joined = self.graph.concat([self.values, values])
        return Rows(self.conversion, joined, self.columns.extended(names))

    def parent(self, name: str, is_asked: Tensor) -> Tensor:
        """Return the output of a parent that the stage uses only in the rows with a mark.

        Python does not run that parent on the other rows, so it cannot refuse them.
        """
        self.asked[name] = self.asked[name] | is_asked if name in self.asked else is_asked
        return self.parents[name]

    def refuse(self, is_bad: Tensor) -> None:
        """Give NaN for each row with a mark in this matrix. It is for rows that Python refuses."""
        self.conversion.refused_rows.append(is_bad)

    def answer(self, stage: Stage) -> Answer:
        """Convert a trained stage, such as the one that a controller holds, on these rows."""
        answer = self.conversion.converter(stage, self.columns)(stage, self)
        if isinstance(answer, Answer):
            return answer
        if not isinstance(answer, Tensor):
            raise ExportError(
                f"The converter of {type(stage).__name__} must return a Tensor or an Answer: "
                f"got {answer!r:.60}."
            )
        if type(stage).decide is not Stage.decide:
            return Answer(answer, None)
        return Answer(answer, most_likely(answer, stage.thresholds()))

    def answers(self, predictor: Predictor) -> dict[str, Answer]:
        """Convert those stages of a trained graph that its output needs, parents first."""
        reads = {}
        needed = {predictor.last}
        for name, stage in reversed(predictor.stages.items()):
            if name in needed:
                reads[name] = stage.reads(predictor.parents[name])
                needed.update(reads[name])
        answers: dict[str, Answer] = {}
        refused: dict[str, list[Tensor]] = {}
        refused_before = self.conversion.refused_rows
        for name, parents in reversed(reads.items()):
            stage = predictor.stages[name]
            outputs = {parent: answers[parent].output for parent in parents}
            rows = replace(self, parents=outputs, asked={})
            self.conversion.refused_rows = []
            with self.conversion.converting(name):
                answers[name] = rows.answer(stage)
            for parent in parents:
                is_asked = rows.asked.get(parent)
                for is_bad in refused[parent]:
                    rows.refuse(is_bad if is_asked is None else is_bad & is_asked)
            # Several parents may pass on the same marks.
            refused[name] = list(dict.fromkeys(self.conversion.refused_rows))
            if chosen := stage.stands_for(predictor.parents[name]):
                answers[name] = Answer(answers[name].output, answers[chosen].decision)
        self.conversion.refused_rows = refused_before + refused[predictor.last]
        return answers

    def _take(self, positions: Any) -> Tensor:
        if np.array_equal(positions, range(len(self.columns.names))):
            return self.values
        return self.values.take(positions)

    def _require_readable(self, positions: Any) -> None:
        columns = self.columns
        names = [columns.names[position] for position in positions]
        unreadable = [
            f"{name!r} ({columns.kind(name)})"
            for name in names
            if name not in columns.unused and not is_input(columns, name)
        ]
        if unreadable:
            raise ExportError(
                f"It reads {listed(unreadable, 10)}, and ONNX takes only numbers and categories. "
                "Make numbers of such a column before fitting, declare it a category with "
                "`kinds`, or leave it out."
            )


def is_input(columns: Columns, name: str) -> bool:
    """Tell whether a column is an input of the file."""
    return name not in columns.unused and columns.kind(name) in ("number", "category")


def most_likely(output: Tensor, thresholds: Any = None) -> Tensor:
    """Return each row's class, as `Stage.decide` does by default."""
    return (output if thresholds is None else output / thresholds).argmax()
