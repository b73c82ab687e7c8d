"""The library's exceptions."""


class GinitreeError(Exception):
    """Base of every error that ginitree raises on purpose."""


class InputError(GinitreeError, ValueError):
    """The data or the parameters cannot work. The message names the cause and the fix."""


class NotFoundError(GinitreeError, LookupError):
    """The thing asked for, such as a tree or a node, does not exist."""
