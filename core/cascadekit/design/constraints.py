"""Linear constraints on the inputs, as objects or as text."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from attrs import frozen

from cascadekit import ParameterError, hint

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


@frozen
class Linear:
    """Keeps a weighted sum of columns within limits.

    Args:
        weights: Each column's factor, by name.
        low: The least that the sum may be.
        high: The most that it may be.
        strict: Whether the limits themselves are ruled out.
    """

    weights: Mapping[str, float]
    low: float = -math.inf
    high: float = math.inf
    strict: bool = False


Constraints = str | Linear | Iterable[str | Linear] | None


def mixture(columns: Iterable[str], total: float = 1.0) -> Linear:
    """Constrain the components of a mixture.

    Args:
        columns: The components.
        total: What they add up to.

    Returns:
        The constraint, for `constraints=`.
    """
    return Linear(dict.fromkeys(columns, 1.0), total, total)


def parse(text: str, names: Iterable[str]) -> list[Linear]:
    """Read text such as `water <= 0.5*cement + 10` or `1 <= a + b <= 2`.

    Columns are matched whole, longest first, so their names may hold spaces and signs.
    """
    names = sorted(names, key=len, reverse=True)
    name = "|".join(map(re.escape, names))
    term = re.compile(
        rf"\s*(?P<sign>[+-]?)\s*(?:(?:(?P<factor>{_NUMBER})\s*\*?\s*)??(?P<name>{name})(?!\w)"
        rf"|(?P<constant>{_NUMBER}))\s*(?P<relation><=|>=|==?|<|>|≤|≥)?"
    )
    # The key None holds a side's constant.
    sides: list[dict[str | None, float]] = [defaultdict(float)]
    relations = []
    text = text.strip()
    place = 0
    while place < len(text):
        found = term.match(text, place)
        if not found or (sides[-1] and not found["sign"]):
            rest = text[place:].strip()
            word = re.split(r"[<>=+*]", rest.lstrip("+-* "))[0].strip()
            near = hint(word, names) if word[:1].isalpha() and word not in names else ""
            raise ParameterError(
                f"Cannot read the constraint {text!r} from {rest!r} on. Write sums of columns and "
                f"numbers, as in '2*a + b <= 10'. {near}".rstrip()
            )
        size = float(found["factor"] or found["constant"] or 1)
        sides[-1][found["name"]] += -size if found["sign"] == "-" else size
        if found["relation"]:
            relations.append(found["relation"])
            sides.append(defaultdict(float))
        place = found.end()
    if not relations or not sides[-1]:
        raise ParameterError(f"The constraint {text!r} needs <=, >= or = between two sides.")
    constraints = []
    for left, relation, right in zip(sides, relations, sides[1:], strict=False):
        weights = {key: left[key] - right[key] for key in [*left, *right] if key is not None}
        limit = right[None] - left[None]
        low = -math.inf if relation[0] in "<≤" else limit
        high = math.inf if relation[0] in ">≥" else limit
        constraints.append(Linear(weights, low, high, strict=relation in ("<", ">")))
    return constraints


def read_constraints(given: Constraints, names: Sequence[str]) -> list[Linear]:
    """Return a caller's constraints on the inputs `names`, with those in text parsed."""
    if given is None:
        return []
    rules = []
    for item in [given] if isinstance(given, str | Linear) else given:
        if not isinstance(item, str | Linear):
            raise ParameterError(
                f"A constraint is text, such as 'a + b <= 1', or a Linear: {given!r}."
            )
        rules += parse(item, names) if isinstance(item, str) else [item]
    for rule in rules:
        for name in rule.weights:
            if name not in names:
                known = hint(name, names)
                raise ParameterError(f"A constraint names {name!r}, which is no input. {known}")
    return rules
