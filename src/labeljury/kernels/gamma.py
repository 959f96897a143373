"""Digamma and log gamma for variational steps. Importing SciPy's takes longer than a small fit."""

import math

from labeljury.data.arrays import Floats
from labeljury.kernels.compile import kernel


@kernel
def gamma_terms(values: Floats, digammas: Floats) -> float:
    """Fill `digammas`, and return the sum of the log gammas. The values are above 0."""
    total = 0.0
    for i in range(len(values)):
        # Step up to where the asymptotic series are exact to rounding.
        x, shift, product = values[i], 0.0, 1.0
        while x < 10:
            shift += 1 / x
            product *= x
            x += 1
        r, log_x = 1 / (x * x), math.log(x)
        tail = r * (
            1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r * (1 / 132 - r * 691 / 32760))))
        )
        digammas[i] = log_x - 0.5 / x - tail - shift
        tail = (
            1 / 12
            - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r * (1 / 1188 - r * 691 / 360360))))
        ) / x
        total += (x - 0.5) * log_x - x + 0.5 * math.log(2 * math.pi) + tail - math.log(product)
    return total
