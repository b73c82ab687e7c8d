"""What the service can refuse for, beside the library's and the table reader's errors."""

from ginitree.errors import GinitreeError


class ConflictError(GinitreeError):
    """The request is sound, but the present state of something forbids it."""


class BusyError(GinitreeError):
    """The service has all the work it may take. The same request can succeed later."""


class DamagedFileError(GinitreeError):
    """A stored file is gone, or is not the one that was written."""


class StartupError(GinitreeError):
    """The service cannot start as it is set up."""


class StorageError(GinitreeError):
    """The file store would not take a file."""
