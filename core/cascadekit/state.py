"""What a fitted object writes to a model file, and how it checks that on reading."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from cascadekit.arrays import Array
from cascadekit.errors import ModelFileError

T = TypeVar("T")

State = dict[str, Any]
"""Values by name: None, numbers, text, arrays, fitted stages, and lists and dicts of those."""

_REQUIRED = object()


class SavedState:
    """A `State` that comes from a file, and so may hold anything. Each reader checks its value.

    One that is missing, or not as asked for, raises a `ModelFileError` that names it.

    Args:
        values: The values by name.
        version: The `state_version` of the class that wrote them. 0 stands for the attributes of
            an object whose class wrote no state of its own at the time.
        place: What goes before each name in an error.
    """

    def __init__(self, values: Mapping[str, Any], version: int = 1, place: str = "") -> None:
        self.values = values
        self.version = version
        self.place = place

    def require(self, holds: Any, name: str, fault: str) -> None:
        """Refuse the file unless something holds. `fault` is what is wrong, as in "is empty"."""
        if not holds:
            raise ModelFileError(f"Its saved {self.place + name!r} {fault}.")

    def value(self, name: str, default: Any = _REQUIRED) -> Any:
        """Return a value unchecked, or `default` from a file that is older than the value."""
        self.require(name in self.values or default is not _REQUIRED, name, "is missing")
        return self.values.get(name, default)

    def number(self, name: str) -> Any:
        """Return an int or a float."""
        value = self.value(name)
        self.require(isinstance(value, Real), name, "is not a number")
        return value

    def array(self, name: str, *shape: int | None, dtype: DTypeLike = np.float64) -> Array:
        """Return an array of this shape and dtype. A length of None stands for any."""
        value = self.value(name)
        self.require(isinstance(value, np.ndarray), name, "is not an array")
        self.require(value.dtype == dtype, name, f"holds {value.dtype}, not {np.dtype(dtype)}")
        fits = value.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=True)
        )
        self.require(fits, name, f"has the shape {value.shape}, not {shape}")
        return value

    def arrays(self, name: str, *shape: int | None, dtype: DTypeLike = np.float64) -> list[Array]:
        """Return a list of arrays, each as `array` would."""
        by_place = {f"{name}[{j}]": value for j, value in enumerate(self._list(name))}
        each = SavedState(by_place, self.version, self.place)
        return [each.array(place, *shape, dtype=dtype) for place in by_place]

    def indices(
        self, name: str, *shape: int | None, below: int, dtype: DTypeLike = np.intp
    ) -> Array:
        """Return an `array` of positions, each at least 0 and less than `below`."""
        value = self.array(name, *shape, dtype=dtype)
        in_range = not value.size or (value.min() >= 0 and value.max() < below)
        self.require(in_range, name, f"holds an index outside 0 to {below - 1}")
        return value

    def instance(self, name: str, kind: type[T]) -> T:
        """Return an object of this class, such as a fitted stage."""
        value = self.value(name)
        self.require(isinstance(value, kind), name, f"is not a {kind.__name__}")
        return cast(T, value)

    def part(self, name: str) -> "SavedState":
        """Return a dict within this state, such as a helper object's, with these same readers."""
        return self._nested(self.value(name), name)

    def parts(self, name: str) -> list["SavedState"]:
        """Return a list of dicts within this state, each as `part` would."""
        return [self._nested(value, f"{name}[{j}]") for j, value in enumerate(self._list(name))]

    def _list(self, name: str) -> list[Any]:
        values = self.value(name)
        self.require(isinstance(values, list | tuple), name, "is not a list")
        return list(values)

    def _nested(self, value: Any, name: str) -> "SavedState":
        self.require(isinstance(value, Mapping), name, "is not a table of values")
        return SavedState(value, self.version, f"{self.place}{name}.")


Length = int | str | None
Lengths = dict[str, int]


class Field(NamedTuple):
    """How one attribute is read from a state, given the lengths known so far, and written."""

    read: Callable[[SavedState, str, Lengths], Any]
    write: Callable[[Any], Any] = lambda value: value


class Saved:
    """Declares the attributes that a model file keeps, and how each is checked on reading.

    Each is saved under its name without the final `_`. In a shape, None stands for any length,
    and a word for one length wherever it occurs. `"features"` is the width of a stage's encoded
    matrix, and `"targets"` the number of its targets or classes. An `integer` lends its name to
    its value. Any other word takes the length of the first array that has it.

    Args:
        fields: For each attribute, the result of one of the methods below.

    Example:
        ```py
        class Line(Regressor):
            saved_fields = Saved(
                slopes_=Saved.array("features", "targets"),
                offset_=Saved.array("targets"),
            )
        ```
    """

    def __init__(self, **fields: Field) -> None:
        self.fields = fields

    @staticmethod
    def array(*shape: Length, dtype: DTypeLike = np.float64) -> Field:
        """An array of this shape and dtype."""

        def read(state: SavedState, name: str, lengths: Lengths) -> Array:
            return state.array(name, *_resolve(shape, state.value(name), lengths), dtype=dtype)

        return Field(read)

    @staticmethod
    def indices(*shape: Length, below: int | str) -> Field:
        """An array of positions, each at least 0 and less than a number or a known length."""

        def read(state: SavedState, name: str, lengths: Lengths) -> Array:
            resolved = _resolve(shape, state.value(name), lengths)
            limit = lengths[below] if isinstance(below, str) else below
            return state.indices(name, *resolved, below=limit)

        return Field(read)

    @staticmethod
    def number() -> Field:
        """An int or a float."""
        return Field(lambda state, name, _: state.number(name))

    @staticmethod
    def integer() -> Field:
        """A whole number."""

        def read(state: SavedState, name: str, lengths: Lengths) -> int:
            lengths[name] = int(state.number(name))
            return lengths[name]

        return Field(read)

    @staticmethod
    def flag() -> Field:
        """True or False."""
        return Field(lambda state, name, _: bool(state.value(name)))

    @staticmethod
    def instance(kind: type) -> Field:
        """An object of this class, such as text, a list or a fitted stage."""
        return Field(lambda state, name, _: state.instance(name, kind))

    @staticmethod
    def part(kind: Any, *needs: str) -> Field:
        """A helper with `write_state()` and a class method `from_state(state, *needed_lengths)`."""

        def read(state: SavedState, name: str, lengths: Lengths) -> Any:
            return kind.from_state(state.part(name), *(lengths[word] for word in needs))

        return Field(read, lambda helper: helper.write_state())

    @staticmethod
    def optional(field: Field) -> Field:
        """None, or what another field holds."""

        def read(state: SavedState, name: str, lengths: Lengths) -> Any:
            return None if state.value(name) is None else field.read(state, name, lengths)

        return Field(read, lambda value: None if value is None else field.write(value))


def _resolve(shape: tuple[Length, ...], value: Any, lengths: Lengths) -> list[int | None]:
    """Put numbers for a shape's words. A new word gets the length that `value` has there."""
    for wanted, length in zip(shape, getattr(value, "shape", ()), strict=False):
        if isinstance(wanted, str):
            lengths.setdefault(wanted, length)
    return [lengths.get(wanted) if isinstance(wanted, str) else wanted for wanted in shape]


def declared_fields(cls: type) -> dict[str, Field]:
    """Return the fields of a class by attribute, after those of its bases."""
    fields: dict[str, Field] = {}
    for base in reversed(cls.__mro__):
        if declared := vars(base).get("saved_fields"):
            fields |= declared.fields
    return fields


# The attributes that describe a stage's inputs and target. They are saved apart from its state.
DESCRIBES_INPUTS = frozenset(
    {"classes_", "columns_", "encoder_", "feature_names_in_", "n_features_in_", "target_"}
)


class Saveable:
    """The part of a fitted estimator that a model file talks to.

    Declare `saved_fields`, or write both methods, to make files independent of your classes.

    Attributes:
        saved_fields: What is saved besides the fields of the base classes: see `Saved`. For further
            checks, or attributes that follow from these, extend `read_state` and call `super()`.
        state_version: Raise it when the state's layout changes, and let `read_state` tell the
            layouts apart by `state.version`. A file with a higher version is refused.
        holds_rows: Whether the state holds training rows by its nature, as that of KNN does.
    """

    saved_fields: ClassVar[Saved | None] = None
    state_version: ClassVar[int] = 1
    holds_rows: ClassVar[bool] = False

    def write_state(self) -> State:
        """Return what was learned. By default `saved_fields`, or the attributes ending in `_`."""
        if self.saved_fields is not None:
            return {
                attribute.removesuffix("_"): field.write(getattr(self, attribute))
                for attribute, field in declared_fields(type(self)).items()
            }
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and name not in DESCRIBES_INPUTS
        }

    def read_state(self, state: SavedState) -> None:
        """Take back what `write_state` returned, checking it.

        The parameters are set already, and so are `columns_`, `target_` and `encoder_`.

        Raises:
            ModelFileError: If a value is missing or unsound.
        """
        if self.saved_fields is None:
            vars(self).update(state.values)
            return
        lengths = {
            word: len(described.names)
            for word, attribute in (("features", "encoder_"), ("targets", "target_"))
            if (described := vars(self).get(attribute)) is not None
        }
        for attribute, field in declared_fields(type(self)).items():
            is_as_attribute = state.version == 0 and attribute in state.values
            name = attribute if is_as_attribute else attribute.removesuffix("_")
            setattr(self, attribute, field.read(state, name, lengths))
