"""What a fitted object writes to a model file, and how it checks that on reading."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, TypeVar, cast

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
        """Refuse the file with a `ModelFileError` unless something holds.

        Args:
            holds: What must be true.
            name: The value's name.
            fault: What is wrong with it otherwise, such as `"is empty"`.
        """
        if not holds:
            raise ModelFileError(f"Its saved {self.place + name!r} {fault}.")

    def value(self, name: str, default: Any = _REQUIRED) -> Any:
        """Return a value of any kind.

        Args:
            name: The value's name.
            default: What to return for a file that was written before the value existed.

        Returns:
            The value, unchecked.
        """
        self.require(name in self.values or default is not _REQUIRED, name, "is missing")
        return self.values.get(name, default)

    def number(self, name: str) -> Any:
        """Return an int or a float.

        Args:
            name: The value's name.

        Returns:
            The number.
        """
        value = self.value(name)
        self.require(isinstance(value, Real), name, "is not a number")
        return value

    def array(self, name: str, *shape: int | None, dtype: DTypeLike = np.float64) -> Array:
        """Return an array of this shape and dtype.

        Args:
            name: The value's name.
            shape: Its length along each axis. None stands for any.
            dtype: Its dtype.

        Returns:
            The array.
        """
        value = self.value(name)
        self.require(isinstance(value, np.ndarray), name, "is not an array")
        self.require(value.dtype == dtype, name, f"holds {value.dtype}, not {np.dtype(dtype)}")
        fits = value.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=True)
        )
        self.require(fits, name, f"has the shape {value.shape}, not {shape}")
        return value

    def arrays(self, name: str, *shape: int | None, dtype: DTypeLike = np.float64) -> list[Array]:
        """Return a list of arrays, each of this shape and dtype.

        Args:
            name: The value's name.
            shape: Their length along each axis. None stands for any.
            dtype: Their dtype.

        Returns:
            The arrays.
        """
        by_place = {f"{name}[{j}]": value for j, value in enumerate(self._list(name))}
        each = SavedState(by_place, self.version, self.place)
        return [each.array(place, *shape, dtype=dtype) for place in by_place]

    def indices(
        self, name: str, *shape: int | None, below: int, dtype: DTypeLike = np.intp
    ) -> Array:
        """Return an array of positions, each at least 0 and less than `below`.

        Args:
            name: The value's name.
            shape: Its length along each axis. None stands for any.
            below: The length of what the positions point into.
            dtype: Its dtype.

        Returns:
            The array.
        """
        value = self.array(name, *shape, dtype=dtype)
        in_range = not value.size or (value.min() >= 0 and value.max() < below)
        self.require(in_range, name, f"holds an index outside 0 to {below - 1}")
        return value

    def instance(self, name: str, kind: type[T]) -> T:
        """Return an object of this class, such as a fitted stage.

        Args:
            name: The value's name.
            kind: The class.

        Returns:
            The object.
        """
        value = self.value(name)
        self.require(isinstance(value, kind), name, f"is not a {kind.__name__}")
        return cast(T, value)

    def part(self, name: str) -> "SavedState":
        """Return a dict within this state, such as the state of a helper object.

        Args:
            name: The value's name.

        Returns:
            The dict, with these same readers.
        """
        return self._nested(self.value(name), name)

    def parts(self, name: str) -> list["SavedState"]:
        """Return a list of dicts within this state.

        Args:
            name: The value's name.

        Returns:
            Each dict, with these same readers.
        """
        return [self._nested(value, f"{name}[{j}]") for j, value in enumerate(self._list(name))]

    def _list(self, name: str) -> list[Any]:
        values = self.value(name)
        self.require(isinstance(values, list | tuple), name, "is not a list")
        return list(values)

    def _nested(self, value: Any, name: str) -> "SavedState":
        self.require(isinstance(value, Mapping), name, "is not a table of values")
        return SavedState(value, self.version, f"{self.place}{name}.")


# The attributes that describe a stage's inputs and target. They are saved apart from its state.
DESCRIBES_INPUTS = frozenset(
    {"classes_", "columns_", "encoder_", "feature_names_in_", "n_features_in_", "target_"}
)


class Saveable:
    """The part of a fitted estimator that a model file talks to.

    Write both methods to make files independent of the names of your attributes and classes.

    Attributes:
        state_version: Raise it when the state's layout changes, and let `read_state` tell the
            layouts apart by `state.version`. A file with a higher version is refused.
        holds_rows: Whether the state holds training rows by its nature, as that of KNN does.
    """

    state_version: ClassVar[int] = 1
    holds_rows: ClassVar[bool] = False

    def write_state(self) -> State:
        """Return what was learned. By default, the attributes that end in `_`."""
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and name not in DESCRIBES_INPUTS
        }

    def read_state(self, state: SavedState) -> None:
        """Take back what `write_state` returned, checking it.

        The parameters are set already, and so are `columns_`, `target_` and `encoder_`.

        Args:
            state: The saved values.

        Raises:
            ModelFileError: If a value is missing or unsound.
        """
        vars(self).update(state.values)
