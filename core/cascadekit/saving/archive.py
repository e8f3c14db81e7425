"""`save` and `load`."""

import io
import json
import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cascadekit.builder import CascadeBuilder, fitted_cascade
from cascadekit.cascade import Cascade
from cascadekit.errors import ModelFileError, ParameterError, TrainingRowsWarning, VersionWarning
from cascadekit.saving import container
from cascadekit.saving.container import ARRAYS, MANIFEST, STATE, Container
from cascadekit.saving.format_1.reader import read_format_1
from cascadekit.saving.manifest import check_format, describe, differences
from cascadekit.saving.names import Name, find_all
from cascadekit.saving.reader import Reader
from cascadekit.saving.writer import Writer


def save(
    model: Any,
    path: str | os.PathLike[str],
    keep_data: bool = False,
    *,
    intervals: bool | None = None,
) -> None:
    """Write a model to one file, without pickle.

    The file holds what prediction, intervals and `optimize` need, and not the training table. For
    the intervals, a regression cascade is first fitted on its folds, unless that has been done.
    The file is loaded once before it takes the place of `path`, so a failure leaves `path` as it
    was. `memory` and a search's `progress` are not saved. A model with too few rows for intervals
    is still saved, and `predict_interval` then says why.

    Args:
        model: A cascade, a search, or any other estimator.
        path: The file, by custom with the suffix `.cascade`.
        keep_data: Whether to keep the training table too, with its index and its folds. Potency,
            `suggest`, `held_out_stages` and plots of held-out predictions need them.
        intervals: False leaves the intervals out, so that saving fits nothing. With `keep_data`,
            the loaded model learns them when it is asked for one. By default they are kept, and
            the logger `cascadekit` says so if that takes fits. True keeps them without a word.

    Raises:
        ModelFileError: If part of the model cannot be stored. The message says which part.
        ParameterError: If `model` is no estimator.

    Warns:
        TrainingRowsWarning: Without `keep_data`, if stages hold training rows by their nature, as
            KNN does. It names them, and so does `holds_rows` in the manifest.
    """
    if isinstance(model, type) or not (hasattr(model, "fit") or hasattr(model, "get_params")):
        raise ParameterError(f"save takes a model and then a path: got {model!r} as the model.")
    target = Path(path).expanduser().resolve()
    with _explained(f"Cannot save {os.fspath(path)!r}", "It would not load again"):
        if not target.parent.is_dir():
            raise ModelFileError(f"The folder {str(target.parent)!r} does not exist.")
        if target.exists() and not target.is_file():
            raise ModelFileError("It is a folder or a device. Name a file.")
        if intervals is None and _lacks_intervals(model):
            logging.getLogger("cascadekit").warning(
                "Saving fits the model's folds, for its prediction intervals. Pass "
                "intervals=False to skip that, or intervals=True to ask for it."
            )
        writer = Writer(model, keep_data, intervals is not False)
        members: dict[str, list[Any]] = {
            MANIFEST: [json.dumps(describe(model, writer), indent=2).encode()],
            STATE: [json.dumps(writer.state, separators=(",", ":"), check_circular=False).encode()],
            ARRAYS: writer.arrays,
        }
        trusted = list(writer.code.values())
        try:
            container.write(target, members, lambda new: _try_loading(new, trusted))
        except OSError as error:
            raise ModelFileError(f"{error.strerror or error}.") from error
    if writer.holding_rows and not keep_data:
        warnings.warn(
            f"{os.fspath(path)!r} holds training rows, because these stages predict from them: "
            f"{', '.join(map(repr, writer.holding_rows))}. "
            "Share it only with those who may see the data.",
            TrainingRowsWarning,
            stacklevel=2,
        )


def _lacks_intervals(model: Any) -> bool:
    """Tell whether a model could learn intervals, and has not yet."""
    if not isinstance(model, Cascade | CascadeBuilder) or not model.__sklearn_is_fitted__():
        return False
    cascade = fitted_cascade(model)
    folds = cascade.folded_
    return cascade.task == "regression" and folds.has_data and folds.known_calibration is None


def load(path: str | os.PathLike[str], *, trusted: Iterable[Any] = ()) -> Any:
    """Read a model that `save` wrote. No code in the file is run, since it holds none.

    Without `trusted`, a file may name: cascadekit's classes of fitted state; what a plugin
    registers, the classes of its package and their `trusted_parts`; the estimators of XGBoost,
    LightGBM and CatBoost; and scikit-learn's `Pipeline`, splitters, metrics, scorers and the parts
    of the registered learners.

    Args:
        path: The file.
        trusted: Classes and functions, or their dotted names, that the file may use besides the
            built-in ones, the registered ones and those of installed plugins.

    Returns:
        The model. One from a file of format 1 has its training table.

    Raises:
        ModelFileError: If the file is damaged, too large or too new, or needs a missing plugin.
        UntrustedError: If it needs more in `trusted`. The message lists the names.

    Warns:
        VersionWarning: If it was saved with other versions. This comes before anything is loaded.
    """
    label = f"Cannot load {os.fspath(path)!r}"
    with Path(path).expanduser().open("rb") as file:
        with _explained(label):
            archive = _verified(Container(file))
            changed = ", ".join(differences(archive.manifest))
        note = changed and f"It was saved with {changed}."
        if changed:
            message = f"Loading {os.fspath(path)!r}. {note} Its predictions may differ."
            warnings.warn(message, VersionWarning, stacklevel=2)
        with _explained(label, after=note):
            return _rebuild(archive, trusted)


def read_manifest(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return a file's description of its model, without loading the model or any plugin.

    Args:
        path: The file.

    Returns:
        The keys `format`, `model`, `graph`, `columns`, `categories`, `task`, `outputs`,
        `keeps_data`, `holds_rows`, `python`, `libraries`, `plugins`, `needs_trust` and `code`,
        which lists each class and function that the file names.

    Raises:
        ModelFileError: If the file is damaged, too large or too new.
    """
    with (
        _explained(f"Cannot read {os.fspath(path)!r}"),
        Path(path).expanduser().open("rb") as file,
    ):
        return _verified(Container(file)).manifest


def round_trip(model: Any) -> tuple[Any, list[Name]]:
    """Put a model or a trained stage through a file's encoding, trusting all that it uses.

    Returns:
        The copy, and the names that its file would hold. `names.untrusted` picks those of them
        that need trust.

    Raises:
        ModelFileError: If it cannot be stored, or would not load again.
    """
    with _explained("It cannot be saved", "It would not load again"):
        writer = Writer(model)
        arrays = b"".join(array.data for array in writer.arrays)
        reader = Reader((io.BytesIO(arrays), len(arrays)), list(writer.code.values()))
        return reader.decode(json.loads(json.dumps(writer.state))), list(writer.code)


def _verified(archive: Container) -> Container:
    check_format(archive.manifest)  # First, since a later format may be sealed in another way.
    archive.verify()
    return archive


def _try_loading(path: Path, trusted: Iterable[Any]) -> None:
    with path.open("rb") as file:
        _rebuild(Container(file), trusted)


def _rebuild(archive: Container, trusted: Iterable[Any]) -> Any:
    manifest, state = archive.manifest, json.loads(archive.read(STATE))
    names = [Name(**name) for name in manifest["code"]]
    if manifest["format"] == 1:
        return read_format_1(state, archive.arrays(), names, trusted)
    return Reader(archive.arrays(), find_all(names, trusted)).decode(state)


@contextmanager
def _explained(
    before: str, unforeseen: str = "Its contents make no sense", after: str = ""
) -> Iterator[None]:
    """Put words around a `ModelFileError`, and make one of any error that a file's data causes."""
    try:
        yield
    except ModelFileError as error:
        error.args = (f"{before}. {error} {after}".strip(),)
        raise
    except (OSError, ParameterError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise ModelFileError(f"{before}. {unforeseen} ({cause}). {after}".strip()) from error
