"""The best split of a node, over its features."""

import numpy as np

from ginitree.kernels.compiler.hints import sched_yield
from ginitree.kernels.compiler.jit import called, inlined, spliced
from ginitree.kernels.compiler.simd import VECTOR_SIZE
from ginitree.kernels.layout import (
    BEST,
    NUMERIC,
    TRIAL,
    UNDECIDED,
    Data,
    Indexes,
    Loaded,
    Record,
    Scratch,
    Table,
    i64,
)
from ginitree.kernels.random import uniform
from ginitree.kernels.split.categorical import search_categorical
from ginitree.kernels.split.numeric import search_numeric
from ginitree.kernels.split.random_cuts import seed_of_feature, try_random_cuts
from ginitree.kernels.split.screen import (
    UNSCREENED,
    can_screen_feature,
    fill_group,
    narrow,
    run_screen,
    scores_exactly,
    screen_form,
    take_cut,
)
from ginitree.kernels.split.screen_buckets import (
    BEST_GAIN,
    CUT,
    MISSING_WEIGHT,
    SCALE,
    UPPER_BOUND,
    summary_of,
)
from ginitree.kernels.split.tally import gather_ranks

# The fixed time of searching one feature, as a number of rows that would take as long.
OVERHEAD_CELLS = 64
_CELLS_BETWEEN_YIELDS = 50_000
# A cut is skipped only if it falls short by this many tolerances, far more than any rounding.
_SAFETY = 1000


@called
def search_node(
    data: Data,
    rules: Record,
    node: Loaded,
    table: Table,
    work: Scratch,
    rows: Indexes,
    features: Indexes,
) -> bool:
    """Leave the best split of the loaded rows in `work.choices[BEST]`, if there is one.

    Returns whether there is. It draws `max_features` of the features, and draws more only while
    none of them can split the node. With `must_gain` it draws no more.
    """
    state, best, trial = node.state[0], work.choices[BEST], work.choices[TRIAL]
    best.feature, best.score, state.row_weight = -1, 0.0 if rules.must_gain else -np.inf, 0.0
    draws, seed = rules.max_features < len(features) and not rules.in_order, state.random
    form = screen_form(rules, state)
    screens = form != UNSCREENED
    # The screen last ran on `in_group` features, of which `taken` have had their turn.
    drawn = taken = in_group = 0
    assured = -np.inf  # The screen has shown that some feature scores at least this.
    for turn in range(len(features)):
        if turn >= rules.max_features and (best.feature >= 0 or rules.must_gain):
            break
        # The screen needs features drawn in advance.
        while drawn < min(max(turn + 1, rules.max_features * screens), len(features)):
            if draws:
                draw_feature(state, features, drawn)
            drawn += 1
        feature = i64(features[turn])
        info, constant = data.features[feature], work.constant[feature]
        if _is_constant(constant, state):
            continue
        screened = taken < in_group and work.screen.features[taken] == feature
        taken += screened
        # A tie goes to the earlier name or, if features are drawn, to the one drawn first. Going by
        # name there too would let early names win most small nodes, and seem more important.
        wins_ties = feature < best.feature and not draws
        trial.score = best.score * info.test_cost + (
            -state.tolerance if wins_ties else state.tolerance
        )
        if trial.score > state.weighted_impurity * (1.0 + rules.balance / 2):
            continue  # Not even a perfect split would do.
        _count_cells(rules, state)
        after_draws = state.random
        if screens and not screened and can_screen_feature(rules, info):
            taken, in_group = 1, _choose_group(data, rules, state, work, features[turn:drawn])
            screened = in_group > 1 or rules.random_cuts
            if rules.random_cuts:
                try_random_cuts(data, rules, node, work.screen, rows, form, seed)
            elif screened:
                run_screen(data, rules, node, work.screen, rows, form)
                assured = max(assured, _best_screened_score(data, state, work))
        trial.score, trial.cut, trial.n_levels = max(trial.score, assured * info.test_cost), -1, 0
        element = taken - 1 if screened else -1
        if rules.random_cuts and screened:
            varies = _take_random_cut(work, element)
        else:
            if rules.random_cuts:
                state.random = seed_of_feature(seed, feature)
            varies = _search_feature(data, rules, node, table, work, rows, feature, form, element)
        state.random = after_draws
        if trial.cut >= 0:
            best.feature, best.score, best.gain = feature, trial.score / info.test_cost, trial.gain
            best.cut, best.missing, best.n_levels = trial.cut, trial.missing, trial.n_levels
        elif not varies and state.start >= 0:
            constant.start, constant.end = state.start, state.end
    return bool(best.feature >= 0)


@inlined
def draw_feature(state: Record, features: Indexes, place: int) -> None:
    """Swap a random one of the features from `place` on into that place."""
    other = place + int(uniform(state) * (len(features) - place))
    features[place], features[other] = features[other], features[place]


@inlined
def _is_constant(constant: Record, state: Record) -> bool:
    """Whether the node's rows lie within a range in which the feature had no cut."""
    return bool((constant.start <= state.start) & (state.end <= constant.end))


@inlined
def _count_cells(rules: Record, state: Record) -> None:
    state.cells_searched += state.loaded + OVERHEAD_CELLS
    if rules.yields_cpu and state.cells_searched > _CELLS_BETWEEN_YIELDS:
        state.cells_searched = 0
        sched_yield()


@inlined
def _choose_group(data: Data, rules: Record, state: Record, work: Scratch, waiting: Indexes) -> int:
    """Put the next features that can be screened in `work.screen.features`. Returns how many."""
    group, count = work.screen.features, 0
    for feature in waiting:
        group[count] = feature
        useful = not _is_constant(work.constant[feature], state)
        count += useful & can_screen_feature(rules, data.features[feature])
        if count == VECTOR_SIZE:
            break
    fill_group(work.screen, count)
    return count


@inlined
def _best_screened_score(data: Data, state: Record, work: Scratch) -> float:
    score = -np.inf
    for element in range(VECTOR_SIZE):
        gain = summary_of(work.screen, BEST_GAIN, element) - _SAFETY * state.tolerance
        score = max(score, gain / data.features[work.screen.features[element]].test_cost)
    return score


@inlined
def _take_random_cut(work: Scratch, element: int) -> bool:
    """As `_search_feature`, for a random cut that is in the screen."""
    trial, gain = work.choices[TRIAL], summary_of(work.screen, BEST_GAIN, element)
    if gain > trial.score:
        trial.score, trial.gain, trial.missing = gain, gain, UNDECIDED
        trial.cut = i64(summary_of(work.screen, CUT, element))
    return bool(summary_of(work.screen, UPPER_BOUND, element) > -np.inf)


@spliced
def _search_feature(
    data: Data,
    rules: Record,
    node: Loaded,
    table: Table,
    work: Scratch,
    rows: Indexes,
    feature: int,
    form: int,
    element: int,
) -> bool:
    """Improve the trial choice if this feature can. Returns False if it has no cut here or below.

    `element` is the feature's place in the screen's vectors, or -1 if it was not screened.
    """
    screen, trial = work.screen, work.choices[TRIAL]
    if element >= 0 and summary_of(screen, UPPER_BOUND, element) <= trial.score:
        return bool(summary_of(screen, UPPER_BOUND, element) > -np.inf)
    narrows = element >= 0 and summary_of(screen, MISSING_WEIGHT, element) == 0.0
    if narrows and summary_of(screen, SCALE, element) == 1.0:
        if scores_exactly(rules, node.state[0], form):
            take_cut(screen, element, node, trial)
            return True
        narrows = False
    gather_ranks(data, feature, rows, work.ranks)
    if narrows:
        narrow(rules, node, work, form, element, trial.score - _SAFETY * node.state[0].tolerance)
    if data.features[feature].kind == NUMERIC:
        return search_numeric(data, rules, node, table, work, feature, narrows)
    return search_categorical(data, rules, node, table, work, feature, len(rows))
