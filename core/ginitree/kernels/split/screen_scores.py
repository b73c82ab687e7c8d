"""The gains of the cuts between the screen's buckets, and upper bounds on those inside them.

Each function fills `screen.scores` and the gains in `screen.summary`. A bucket's score is the gain
of the cut before it. If a feature's buckets hold several values each, it is instead an upper bound
on the cuts inside the bucket.
"""

import numpy as np

from ginitree.kernels.compiler.jit import inlined
from ginitree.kernels.compiler.simd import (
    Vector,
    broadcast,
    load,
    maximum,
    minimum,
    reduce_max,
    store,
    where,
)
from ginitree.kernels.layout import (
    CLASSES,
    DEVIATION,
    ROWS,
    SQUARES,
    WEIGHT,
    Floats,
    Loaded,
    Record,
    Screen,
    u64,
)
from ginitree.kernels.split.gain import excess, gain_bound, over_side_weights
from ginitree.kernels.split.impurity import BITS_A_NAT
from ginitree.kernels.split.poisson import fitted_logs
from ginitree.kernels.split.screen_buckets import (
    BEST_GAIN,
    MISSING_WEIGHT,
    OF_ENTROPY,
    OF_NUMBERS,
    SCALE,
    UPPER_BOUND,
    moment,
)


@inlined
def score_classes(rules: Record, node: Loaded, screen: Screen, classes: int, count: int) -> None:
    """These buckets do not count rows, so a side's weight stands in for the count.

    Some cuts then may have enough rows, and fewer surely do. Only those count for the best gain.
    """
    total, state, merged = node.total, node.state[0], load(screen.summary, SCALE) < 1.0
    is_limited, least_rows = rules.count_rows, rules.min_rows_leaf - 0.5
    may_do = least_rows * state.lightest - total[WEIGHT] * 1e-12
    will_do = least_rows * state.heaviest + total[WEIGHT] * 1e-12
    whole, sums, left = total[WEIGHT], screen.sums, screen.left
    missing, needs_bounds = broadcast(0.0), reduce_max(merged) > 0.0
    for k in range(classes):
        screen.class_shares[k], missing = total[CLASSES + k] / whole, missing + load(sums, k)
    best = possible = upper_bound = broadcast(-np.inf)
    for missing_go_left in range(2 if reduce_max(missing) > 0.0 else 1):
        weight, first = missing * missing_go_left, load(sums, 0) * missing_go_left
        gain = broadcast(0.0)
        for k in range(1, classes):
            store(left, k, load(sums, k) * missing_go_left)
        if missing_go_left:
            gain = class_gain(screen, classes, first, weight, whole)
        for j in range(1, count + 1):
            before, gain_before, size = weight, gain, load(sums, j * classes)
            first, squares = first + size, size * size
            for k in range(1, classes):
                part = load(sums, j * classes + k)
                size, squares = size + part, squares + part * part
                if classes > 2:
                    store(left, k, load(left, k) + part)
            # There is no cut before an empty bucket, nor one with nothing on its left.
            sure = score = where(minimum(size, before), gain_before, -np.inf)
            if is_limited:
                lighter = minimum(before, whole - before)
                sure = where(lighter - will_do, score, -np.inf)
                score = where(lighter - may_do, score, -np.inf)
                possible = maximum(possible, score)
            store(screen.scores, j, score)
            best, weight = maximum(best, sure), weight + size
            gain = class_gain(screen, classes, first, weight, whole)
            if needs_bounds:
                spread = size * size - squares  # The bucket's weight squared, times its impurity.
                bound = gain_bound(maximum(gain_before, gain), spread, before, weight, whole)
                store(screen.scores, j, where(merged, bound, score))
                upper_bound = maximum(upper_bound, bound)
    _summarise(screen, best, where(merged, upper_bound, maximum(best, possible)), missing)


@inlined
def _summarise(screen: Screen, best: Vector, upper_bound: Vector, missing: Vector) -> None:
    store(screen.summary, BEST_GAIN, best)
    store(screen.summary, UPPER_BOUND, upper_bound)
    store(screen.summary, MISSING_WEIGHT, missing)


@inlined
def class_gain(screen: Screen, classes: int, first: Vector, weight: Vector, whole: float) -> Vector:
    """The gain of a cut with `weight` on its left, of which `first` is in the first class.

    The other classes' weights are in `screen.left`. With two classes they are not needed.
    """
    part = excess(first, weight, screen.class_shares[0])
    squares = part * part * (2.0 if classes == 2 else 1.0)
    for k in range(1, 0 if classes == 2 else classes):
        part = excess(load(screen.left, k), weight, screen.class_shares[u64(k)])
        squares = squares + part * part
    return over_side_weights(squares * whole, weight, whole)


@inlined
def moment_gain(total: Floats, form: int, first: Vector, weight: Vector) -> Vector:
    """The gain of a cut with Σ w y and Σ w on its left."""
    whole = total[WEIGHT]
    part = excess(first, weight, total[DEVIATION] / whole)
    return over_side_weights(part * part * (_factor(form) * whole), weight, whole)


@inlined
def _factor(form: int) -> float:
    """The Gini impurity of two classes is twice the variance of their y."""
    return 1.0 if form == OF_NUMBERS else 2.0


@inlined
def spare_rows(total: Floats, left_rows: Vector, least_rows: float) -> Vector:
    """Above zero if both sides of a cut have enough rows."""
    return minimum(left_rows, total[ROWS] - left_rows) - (max(least_rows, 1.0) - 0.5)


@inlined
def score_moments(total: Floats, screen: Screen, form: int, count: int, least_rows: float) -> None:
    sums, merged = screen.sums, load(screen.summary, SCALE) < 1.0
    missing, needs_bounds = moment(sums, 0, WEIGHT), reduce_max(merged) > 0.0
    best, upper_bound = broadcast(-np.inf), broadcast(-np.inf)
    for missing_go_left in range(2 if reduce_max(missing) > 0.0 else 1):
        rows, weight = moment(sums, 0, ROWS) * missing_go_left, missing * missing_go_left
        first = moment(sums, 0, DEVIATION) * missing_go_left
        gain = moment_gain(total, form, first, weight)
        for j in range(1, count + 1):
            own_rows, size = moment(sums, j, ROWS), moment(sums, j, WEIGHT)
            part, before, gain_before = moment(sums, j, DEVIATION), weight, gain
            score = where(minimum(own_rows, spare_rows(total, rows, least_rows)), gain, -np.inf)
            best = maximum(best, score)
            rows, weight, first = rows + own_rows, weight + size, first + part
            gain = moment_gain(total, form, first, weight)
            if needs_bounds:
                spread = maximum(size * moment(sums, j, SQUARES) - part * part, 0.0) * _factor(form)
                end_gain = maximum(gain_before, gain)
                bound = gain_bound(end_gain, spread, before, weight, total[WEIGHT])
                score, upper_bound = where(merged, bound, score), maximum(upper_bound, bound)
            store(screen.scores, j, score)
    _summarise(screen, best, where(merged, upper_bound, best), missing)


@inlined
def deviance_terms(
    total: Floats, form: int, events: Vector, weight: Vector
) -> tuple[Vector, Vector]:
    """The left and the right term of a cut's gain, from Σ w y and Σ w on its left.

    Up to a factor, the gain in entropy is the sum of the Poisson gains of the two classes.
    """
    left, right = broadcast(0.0), broadcast(0.0)
    for k in range(DEVIATION, DEVIATION + 1 + (form == OF_ENTROPY)):
        rate = total[u64(k)] / total[WEIGHT]
        left = left + fitted_logs(events, weight * rate)
        right = right + fitted_logs(total[u64(k)] - events, (total[WEIGHT] - weight) * rate)
        events = weight - events
    factor = BITS_A_NAT / 2 if form == OF_ENTROPY else 1.0
    return left * factor, right * factor


@inlined
def score_deviances(
    total: Floats, screen: Screen, form: int, count: int, least_rows: float
) -> None:
    """For the Poisson deviance, and the entropy of two classes.

    At best, a cut inside a bucket fits each of its rows exactly, and so gains all their deviance.
    """
    sums, merged = screen.sums, load(screen.summary, SCALE) < 1.0
    missing, log_rate = moment(sums, 0, WEIGHT), np.log(total[DEVIATION] / total[WEIGHT])
    log_other = np.log(total[CLASSES + 1] / total[WEIGHT]) if form == OF_ENTROPY else 0.0
    best = upper_bound = broadcast(-np.inf)
    for missing_go_left in range(2 if reduce_max(missing) > 0.0 else 1):
        rows, weight = moment(sums, 0, ROWS) * missing_go_left, missing * missing_go_left
        events = moment(sums, 0, DEVIATION) * missing_go_left
        left, right = deviance_terms(total, form, events, weight)
        for j in range(1, count + 1):
            own_rows, own_events = moment(sums, j, ROWS), moment(sums, j, DEVIATION)
            size, is_cut = moment(sums, j, WEIGHT), spare_rows(total, rows, least_rows)
            score, left_before = where(minimum(own_rows, is_cut), left + right, -np.inf), left
            if reduce_max(own_rows) > 0.0:
                rows, events, weight = rows + own_rows, events + own_events, weight + size
                left, right = deviance_terms(total, form, events, weight)
            if form == OF_ENTROPY:
                deviance = (own_events * log_rate + (size - own_events) * log_other) * -BITS_A_NAT
            else:
                deviance = 2.0 * (moment(sums, j, SQUARES) - own_events * log_rate)
            bound = left_before + right + deviance
            best, upper_bound = maximum(best, score), maximum(upper_bound, bound)
            store(screen.scores, j, where(merged, bound, score))
    _summarise(screen, best, where(merged, upper_bound, best), missing)


@inlined
def score_agreements(total: Floats, screen: Screen, count: int, least_rows: float) -> None:
    """For surrogates: the gain in misclassification error, from moments with no missing values.

    The first class must be the heavier. Let its lead be its weight less that of the other. A cut
    gains as much as that lead is negative on either side.
    """
    sums, merged = screen.sums, load(screen.summary, SCALE) < 1.0
    whole_lead = total[CLASSES] - total[CLASSES + 1]
    rows, lead = broadcast(0.0), broadcast(0.0)
    best, upper_bound = broadcast(0.0), broadcast(0.0)
    for j in range(1, count + 1):
        own_rows, first = moment(sums, j, ROWS), moment(sums, j, DEVIATION)
        second, gain = moment(sums, j, WEIGHT) - first, maximum(0.0 - lead, lead - whole_lead)
        score = where(minimum(own_rows, spare_rows(total, rows, least_rows)), gain, -np.inf)
        store(screen.scores, j, score)
        # At best, a cut inside the bucket has one whole class of it on each side.
        upper_bound = maximum(upper_bound, maximum(second - lead, lead + first - whole_lead))
        best, rows, lead = maximum(best, score), rows + own_rows, lead + (first - second)
    _summarise(screen, best, where(merged, upper_bound, best), broadcast(0.0))
