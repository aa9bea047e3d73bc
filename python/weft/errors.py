"""Each of the library's statuses as an exception, with its message."""


class Error(Exception):
    """Whatever weft reports."""


class InvalidError(Error, ValueError):
    """A damaged file, or arguments that do not fit together."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but beyond weft."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class CancelledError(Error):
    """The run was stopped on request."""


class CheckFailedError(Error):
    """A loss that is not finite, or a memory limit that cannot be met."""


# In the order of WeftStatus.
_KINDS = (
    Error,
    InvalidError,
    UnsupportedError,
    OutOfMemoryError,
    FileError,
    CancelledError,
    CheckFailedError,
)


def error_for(status: int, message: str) -> Error:
    return _KINDS[status](message)
