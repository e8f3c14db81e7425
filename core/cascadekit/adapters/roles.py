"""Collects the roles that estimators declare, through any wrapping."""

from functools import lru_cache
from typing import Any

from cascadekit.adapters.traits import children
from cascadekit.stages.roles import HasRoles, LearnsOwnTargets, Roles

_NO_ROLES = Roles()


def roles_of(*estimators: Any) -> Roles:
    """Return the roles that hold for these estimators and for all that they hold.

    An estimator without `declared_roles` is read by scikit-learn's conventions: its parameter `cv`
    is its splitter, and the estimators among its parameters are asked in turn.

    Anything that is no estimator, such as a registered name, has no roles.

    Raises:
        DataError: If two of them name different columns of groups.
    """
    roles = _NO_ROLES
    for estimator in estimators:
        own = _roles_of_one(estimator)
        if own is not _NO_ROLES:
            roles |= own
    return roles


def has_own_targets(estimator: Any) -> bool:
    """Tell whether an estimator declares that it holds stages with targets of their own."""
    cls: type = type(estimator)
    return _follows(cls, LearnsOwnTargets) and estimator.learns_own_targets()


@lru_cache(maxsize=1024)
def _follows(cls: type, protocol: type) -> bool:
    return issubclass(cls, protocol)  # Checking a protocol is slow.


def _roles_of_one(estimator: Any) -> Roles:
    if isinstance(estimator, type):
        return _NO_ROLES
    cls: type = type(estimator)
    if _follows(cls, HasRoles):
        return estimator.declared_roles()
    held = roles_of(*children(estimator))
    cv = getattr(estimator, "__dict__", {}).get("cv")
    return held if cv is None else Roles(splitters=(cv,)) | held
