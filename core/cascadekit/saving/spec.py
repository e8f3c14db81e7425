"""A cascade's graph and parameters as TOML or JSON, by registered names."""

import json
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from cascadekit.errors import GraphError, ParameterError
from cascadekit.saving.spec_reader import SpecReader
from cascadekit.saving.spec_writer import write_model

MAX_SPEC_BYTES = 2**21


def to_spec(
    model: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    format: Literal["toml", "json"] | None = None,
) -> str:
    """Return a model's spec: its graph and the parameters that differ from their defaults.

    Args:
        model: A cascade, or a registered stage. What it has learned, and `memory`, are left out.
        path: A file to write the spec to as well.
        format: By default JSON if `path` ends in `.json`, and otherwise TOML.

    Returns:
        The spec's text.

    Raises:
        GraphError: If the model holds something that is neither plain data nor registered.
    """
    import tomli_w

    if format not in (None, "toml", "json"):
        raise ParameterError(f'format must be "toml" or "json": got {format!r}.')
    if path in ("toml", "json"):
        raise ParameterError(f"The second argument is a file. Did you mean format={path!r}?")
    spec = write_model(model)
    if format == "json" or (format is None and Path(path or "").suffix.lower() == ".json"):
        text = json.dumps(spec, indent=2, ensure_ascii=False) + "\n"
    else:
        text = tomli_w.dumps(spec)
    _check_size(len(text.encode()), "The spec")
    if path is not None:
        Path(path).expanduser().write_text(text, encoding="utf-8")
    return text


def from_spec(
    source: str | os.PathLike[str] | Mapping[str, Any], *, trusted: Iterable[Any] = ()
) -> Any:
    """Return the unfitted model that a spec describes. It imports only what is registered.

    In an entry of `stages`, `name` or `stage` alone serves as both. The spec, an entry, a feeder
    and a parameter's value may each be a model in one of four forms:

    | Keys | Model |
    |---|---|
    | `stage`, `params` | A registered stage |
    | `stages`, and any parameter of `Cascade` but `memory` | A cascade |
    | `steps` | A `Pipeline` of these models |
    | `recipe`, `params` | What a registered recipe returns |

    Values that TOML lacks are small tables:

    | Written | Value |
    |---|---|
    | `{ none = true }` | None. JSON may use `null`. |
    | `{ tuple = [1, 2] }`, `{ array = [1, 2] }` | A tuple, an array |
    | `{ pairs = [[0, 1.0], [1, 5.0]] }` | A dict with any keys |
    | `{ splitter = "GroupKFold", params = { n_splits = 4 } }` | A scikit-learn splitter |
    | `{ function = "f_regression" }` | One of `sklearn.feature_selection` or `sklearn.metrics` |
    | `{ function = "module:name" }` | A function of your own, which must be in `trusted` |
    | `{ diffusion_model = "weibull" }` | A registered diffusion model |

    A list will do where the default is a tuple. A spec may have up to 2 MiB.

    Args:
        source: A TOML or JSON file, the text of one, or its parsed content.
        trusted: Functions of your own that it may name, or their dotted names: see `load`.

    Returns:
        A cascade, or whichever other model the spec describes.

    Raises:
        GraphError: If the spec is wrong. The message names the entry.
    """
    if isinstance(source, Mapping):
        return SpecReader("The spec", trusted).read(dict(source))
    if isinstance(source, str) and _is_text(source):
        label, content = "The spec", source.encode()
    else:
        label = f"The spec {os.fspath(source)!r}"
        with Path(source).expanduser().open("rb") as file:
            content = file.read(MAX_SPEC_BYTES + 1)
    _check_size(len(content), label)
    return SpecReader(label, trusted).read(_parse(content, label))


def _is_text(source: str) -> bool:
    if "\n" not in source and source.lower().endswith((".toml", ".json")):
        return False
    return not source or any(mark in source for mark in "\n={")


def _check_size(size: int, label: str) -> None:
    if size > MAX_SPEC_BYTES:
        raise GraphError(f"{label} is larger than the limit of {MAX_SPEC_BYTES:,} bytes.")


def _parse(content: bytes, label: str) -> Any:
    language = "text in UTF-8"
    try:
        text = content.decode("utf-8-sig")
        language = "JSON" if text.lstrip().startswith("{") else "TOML"
        if language == "JSON":
            return json.loads(text, object_pairs_hook=_without_repeats)
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise GraphError(f"{label} is not valid {language}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is given twice")
        table[key] = value
    return table
