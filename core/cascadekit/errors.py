"""The errors that cascadekit raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class CascadeError(ValueError):
    """The base of every error below."""


class DataError(CascadeError):
    """A table, target, weight or group cannot be used."""


class GraphError(CascadeError):
    """The wiring makes no sense."""


class ParameterError(CascadeError):
    """A parameter has a value that is not accepted."""


class PlanError(CascadeError):
    """The folds are unusable, run out of rows, or ask for too many fits."""


class StageError(CascadeError):
    """A stage failed while it was fitted or asked for its output."""


class ModelFileError(CascadeError):
    """A model cannot be saved, or a file cannot be loaded."""


class UntrustedError(ModelFileError):
    """A file names classes or functions that the caller has not trusted. `names` lists them."""

    names: tuple[str, ...] = ()


class DataWarning(UserWarning):
    """A table allows another reading, which would change the result. `notes_` has the details."""


class VersionWarning(UserWarning):
    """A model was saved with other versions of a library or a plugin."""


class TrainingRowsWarning(UserWarning):
    """A saved model holds training rows, because a stage predicts from them."""


def blame(name: str, doing: str, error: Exception) -> StageError:
    """Return an error that names the stage in which `error` arose."""
    cause = error if isinstance(error, CascadeError) else f"{type(error).__name__}: {error}"
    return StageError(f"Stage {name!r} failed while {doing}: {cause}")


def hint(name: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the near matches of a name, or else the first few known.

    Args:
        name: What the user gave.
        known: The names that would have been accepted.

    Returns:
        The sentence, to end an error message with.
    """
    names = [str(item) for item in known]
    by_lower_case = {item.lower(): item for item in names}
    near = get_close_matches(str(name).lower(), by_lower_case)
    if near:
        return f"Did you mean {' or '.join(repr(by_lower_case[item]) for item in near)}?"
    listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    return f"Known: {listed or 'none'}."
