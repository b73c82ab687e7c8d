"""Combinations of parameters that make no sense."""

import json

from ginitree.params.base import Conflict
from ginitree.params.common import Params

_MAX_OPTIMAL_DEPTH = 8


def shared_conflicts(params: Params) -> list[Conflict]:
    """Those of the parameters that every kind of model has."""
    validates = params.kind == "tree" and params.prune != "none" and params.ccp_alpha is None
    folds = params.kind == "tree" and params.prune != "holdout"
    uses_folds = (
        validates or params.self_evaluation or params.calibrates or params.smoothing == "auto"
    )
    by_gain = ("feature_costs", "balance", "splitter")
    clashes = {
        "gain": ("significance",),
        "ctree": (*by_gain, "criterion", "min_impurity_decrease"),
    }
    clashes |= {"max_gini": (*by_gain, "criterion"), "honest": (*by_gain, "missing")}
    return [
        *_growth_conflicts(params),
        *(
            (
                params.changed(name),
                name,
                f'This {name} does not go with selection "{params.selection}".',
            )
            for name in clashes.get(params.selection, by_gain)
        ),
        *_multiway_conflicts(params),
        *(
            (
                name in (params.monotone or ()) and units != ["timestamp"],
                "date_parts",
                f"monotone names {name!r}, so date_parts cannot offer its parts.",
            )
            for name, units in params.given_date_parts.items()
        ),
        (
            params.selection != "gain" and params.missing == "fractional",
            "missing",
            f'selection "{params.selection}" tests whole rows, so missing cannot be "fractional".',
        ),
        (
            params.changed("permutations") and params.selection != "permutation",
            "permutations",
            'permutations needs selection "permutation".',
        ),
        (
            (params.criterion == "tsallis") != (params.q is not None),
            "q",
            'q and criterion "tsallis" go together: give both or neither.',
        ),
        (
            params.changed("max_surrogates") and params.missing != "surrogate",
            "max_surrogates",
            'max_surrogates needs missing "surrogate".',
        ),
        (
            params.class_weight is not None and params.priors is not None,
            "priors",
            "class_weight and priors both set the weight of each class: give one of them.",
        ),
        (
            params.priors is not None and abs(sum(params.priors.values()) - 1) > 1e-6,
            "priors",
            "priors must add up to 1.",
        ),
        (
            params.ccp_alpha is not None and params.prune in ("cv", "holdout"),
            "ccp_alpha",
            f'ccp_alpha fixes the size that prune "{params.prune}" would choose: give one.',
        ),
        (
            params.changed("prune_rule") and not validates,
            "prune_rule",
            'prune_rule needs a tree with prune "cv" or "holdout", and no ccp_alpha.',
        ),
        (
            params.changed("prune_risk") and params.kind == "forest" and params.ccp_alpha is None,
            "prune_risk",
            'With kind "forest", prune_risk needs ccp_alpha.',
        ),
        (
            params.changed("holdout_share") and params.prune != "holdout",
            "holdout_share",
            'holdout_share needs prune "holdout".',
        ),
        (
            params.changed("cv_folds") and not (folds and uses_folds),
            "cv_folds",
            'cv_folds needs kind "tree" and a use for folds: prune "cv", smoothing "auto", '
            "calibration or self_evaluation, and no holdout.",
        ),
    ]


def _growth_conflicts(params: Params) -> list[Conflict]:
    growth = params.growth
    searched = ("criterion", "selection", "splitter", "feature_costs", "balance")
    clashes = {
        "greedy": ("lookahead", "max_work"),
        "lookahead": (*searched, "max_work"),
        "optimal": (*searched, "lookahead", "min_samples_split", "min_impurity_decrease"),
    }
    return [
        *(
            (params.changed(name), name, f'This {name} does not go with growth "{growth}".')
            for name in clashes[growth]
        ),
        (
            growth != "greedy" and params.missing in ("surrogate", "fractional"),
            "missing",
            f'growth "{growth}" needs missing "learn" or "impute".',
        ),
        (
            growth != "greedy" and params.categorical_splits == "multiway",
            "categorical_splits",
            f'growth "{growth}" does not go with categorical_splits "multiway".',
        ),
        (
            growth != "greedy" and bool(params.monotone),
            "monotone",
            f'monotone does not go with growth "{growth}".',
        ),
        (
            growth == "optimal" and params.kind != "tree",
            "growth",
            'growth "optimal" needs kind "tree".',
        ),
        (
            growth == "optimal" and (params.max_depth or 0) > _MAX_OPTIMAL_DEPTH,
            "max_depth",
            f'growth "optimal" takes a max_depth of at most {_MAX_OPTIMAL_DEPTH}.',
        ),
    ]


def _multiway_conflicts(params: Params) -> list[Conflict]:
    """What does not go with multiway splits, or with the criterion that was made for them."""
    is_set = {
        "selection": params.selection != "gain",
        "missing": params.missing in ("surrogate", "fractional"),
        "balance": params.balance > 0,
        "max_leaf_nodes": params.max_leaf_nodes is not None,
    }
    clashes = {
        ("categorical_splits", "multiway"): tuple(is_set),
        ("criterion", "gain_ratio"): ("selection", "missing", "balance"),
    }
    return [
        (
            is_set[name],
            name,
            f'{name} {json.dumps(getattr(params, name))} does not go with {owner} "{choice}".',
        )
        for (owner, choice), names in clashes.items()
        if getattr(params, owner) == choice
        for name in names
    ]
