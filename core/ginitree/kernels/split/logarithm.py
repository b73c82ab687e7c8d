"""A logarithm in plain arithmetic. Unlike the C library's, it runs on SIMD vectors."""

import math

from ginitree.kernels.compiler.jit import inlined
from ginitree.kernels.compiler.simd import Vector, exponent, mantissa

_ROOT_2, _LOG_2 = math.sqrt(2), math.log(2)


@inlined
def log(numbers: Vector) -> Vector:
    """Of a number or a vector above zero, to about 1e-16 plus the rounding of the result.

    With x = 2ᵉ m and s = (m − 1) / (m + 1), log x = e log 2 + 2 (s + s³/3 + s⁵/5 + …). The factor
    √2 centres m on 1, which keeps s below 0.18.
    """
    scaled = numbers * _ROOT_2
    s = (mantissa(scaled) - _ROOT_2) / (mantissa(scaled) + _ROOT_2)
    square = s * s
    fourth = square * square
    # The even and the odd terms are summed apart, so that neither waits for the other.
    even = 2 + fourth * (2 / 5 + fourth * (2 / 9 + fourth * (2 / 13 + fourth * (2 / 17))))
    odd = 2 / 3 + fourth * (2 / 7 + fourth * (2 / 11 + fourth * (2 / 15 + fourth * (2 / 19))))
    return exponent(scaled) * _LOG_2 + s * (even + square * odd)
