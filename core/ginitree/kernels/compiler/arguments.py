"""Named tuples of arrays that are passed to kernels many times."""

from typing import Any, cast

import numpy as np
from numba import typeof
from numba.extending import typeof_impl

# numba takes a millisecond to work out the type of a large bundle.
_TYPES: dict[object, Any] = {}


class _Typed(tuple[Any, ...]):
    """numba inspects a named tuple, but asks any other kind of tuple for its `_numba_type_`."""


typeof_impl.register(_Typed)(lambda value, _: value._numba_type_)


def typed_once[Bundle: tuple[Any, ...]](bundle: Bundle) -> Bundle:
    """The same fields, with their types worked out now.

    numba would otherwise inspect every array at every call, which takes longer than a small batch.
    """
    if (form := _form(bundle)) not in _TYPES:
        _TYPES[form] = typeof(bundle)
    own = _Typed(bundle)
    vars(own).update(bundle._asdict(), _numba_type_=_TYPES[form])  # type: ignore[attr-defined]
    return cast(Bundle, own)


def _form(value: Any) -> object:
    """All that decides a value's type in numba."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_form, value)) if isinstance(value, tuple) else type(value)
