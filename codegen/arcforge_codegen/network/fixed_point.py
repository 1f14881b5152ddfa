"""TFLite's integer arithmetic, for the constants and tables that the generated C looks up."""

import math
from typing import NamedTuple

INT32_MAX = 2**31 - 1


def round_away(value: float) -> int:
    """To the nearest integer, halves away from zero."""
    return int(math.copysign(math.floor(abs(value) + 0.5), value))


def multiply_q31(a: int, b: int) -> int:
    """`a * b / 2**31`, halves upwards."""
    return min((a * b + 2**30) >> 31, INT32_MAX)


def shift_rounding(value: int, bits: int) -> int:
    """`value / 2**bits`, halves away from zero."""
    return (value + (1 << bits - 1) - (value < 0)) >> bits if bits else value


class Multiplier(NamedTuple):
    """The real number `mantissa / 2**31 * 2**exponent`."""

    mantissa: int
    exponent: int

    @classmethod
    def nearest(cls, value: float) -> "Multiplier":
        fraction, exponent = math.frexp(value)
        mantissa = round_away(fraction * 2**31)
        if mantissa == 2**31:
            mantissa, exponent = 2**30, exponent + 1
        return cls(mantissa, exponent) if exponent >= -31 else cls(0, -31)

    def times(self, value: int) -> int:
        """Rounds twice, as TFLite-Micro does unless it is built with TFLITE_SINGLE_ROUNDING."""
        product = multiply_q31(value << max(self.exponent, 0), self.mantissa)
        return shift_rounding(product, max(-self.exponent, 0))

    def divided(self, count: int) -> "Multiplier":
        """Over `count`, truncated as in TFLite's MEAN."""
        bits = min(count.bit_length() - 1, 31 + self.exponent)
        return Multiplier((self.mantissa << bits) // count, self.exponent - bits)


def sigmoid_outputs(scale: float, zero_point: int) -> list[int]:
    """LOGISTIC's output for each input from -128 to 127."""
    to_q27 = Multiplier.nearest(scale * 2**27)
    radius = math.floor(15 * 2.0 ** (27 - to_q27.exponent))

    def sigmoid(offset: int) -> int:
        if abs(offset) >= radius:
            return 127 if offset > 0 else -128
        argument = to_q27.times(offset)
        upper = _reciprocal_of_one_plus(_exp(-abs(argument), 27)) if argument else 2**30
        return min(shift_rounding(upper if argument >= 0 else INT32_MAX - upper, 23) - 128, 127)

    return [sigmoid(value - zero_point) for value in range(-128, 128)]


def softmax_exponentials(scale: float) -> list[int]:
    """SOFTMAX's `exp(-scale * gap)` in Q31, for each gap below the largest input until it is taken as 0."""
    to_q26 = Multiplier.nearest(min(scale * 2**26, INT32_MAX))
    radius = math.floor(31 * 2.0 ** (26 - to_q26.exponent))
    return [_exp(to_q26.times(-gap), 26) for gap in range(min(radius, 255) + 1)]


def _q31(value: float) -> int:
    return round_away(value * 2**31)


def _exp(argument: int, fraction_bits: int) -> int:
    """Q31 exponential of an argument <= 0: a series on its last quarter, and a factor per higher bit."""
    if argument == 0:
        return INT32_MAX
    quarter = 1 << fraction_bits - 2
    remainder = argument % quarter - quarter
    x = (remainder << 31 - fraction_bits) + _q31(1 / 8)
    x2 = multiply_q31(x, x)
    cubic_and_quartic = shift_rounding(multiply_q31(x2, x2), 2) + multiply_q31(x2, x)
    series = x + shift_rounding(multiply_q31(cubic_and_quartic, _q31(1 / 3)) + x2, 1)
    centre = _q31(math.exp(-1 / 8))
    result = centre + multiply_q31(centre, series)
    quarters = (remainder - argument) // quarter
    for bit in range(quarters.bit_length()):
        if quarters >> bit & 1:
            result = multiply_q31(result, _q31(math.exp(-(2**bit) / 4)))
    return result


def _reciprocal_of_one_plus(fraction: int) -> int:
    """Q31 `1 / (1 + fraction)`, by three Newton steps in Q29."""
    half = (fraction + 2**31) >> 1
    estimate = _q31(48 / 17 / 4) + multiply_q31(half, _q31(-32 / 17 / 4))
    for _ in range(3):
        estimate += 4 * multiply_q31(estimate, 2**29 - multiply_q31(half, estimate))
    return min(2 * estimate, INT32_MAX)
