"""What saving and loading raise, and warn of."""

from cascadekit.errors import CascadeError


class ModelFileError(CascadeError):
    """A model cannot be saved, or a file cannot be loaded."""


class UntrustedError(ModelFileError):
    """A file names classes or functions that the caller has not trusted. `names` lists them."""

    names: tuple[str, ...] = ()


class VersionWarning(UserWarning):
    """A model was saved with other versions of a library or a plugin."""
