"""The package's exceptions. Each message names the cause and the cure."""

__all__ = [
    "ColumnError",
    "FetchError",
    "LabelError",
    "ModelFileError",
    "MorphnetError",
    "MorphnetWarning",
    "NoInputsError",
    "OptionError",
    "OutputExistsError",
    "PluginError",
    "ReadError",
    "TrainingError",
    "WriteError",
]


class MorphnetError(Exception):
    """Base of every error that bad input or a bad option raises."""


class OptionError(MorphnetError, ValueError):
    """An argument has a value that cannot be used."""


class ColumnError(MorphnetError, ValueError):
    """A column is absent, ambiguous, unusable or in the way."""


class NoInputsError(ColumnError):
    """The table has none of the columns that an extractor works from."""


class LabelError(MorphnetError, ValueError):
    """Labels cannot be read in the scheme asked for."""


class TrainingError(MorphnetError, RuntimeError):
    """The data cannot train a model, or training diverged."""


class PluginError(MorphnetError, LookupError):
    """A plugin is absent or broken."""


class ReadError(MorphnetError, OSError):
    """A file cannot be read as a table."""


class ModelFileError(ReadError):
    """A model file is absent, damaged or from a later release."""


class FetchError(MorphnetError, OSError):
    """An archive cannot be reached, or its reply is not the data that was asked for."""


class WriteError(MorphnetError, OSError):
    """A result cannot be written."""


class OutputExistsError(WriteError, FileExistsError):
    """Writing would replace a file, and ``overwrite`` is not set."""


class MorphnetWarning(UserWarning):
    """The call worked, but with something the user should know."""
