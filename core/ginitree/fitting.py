"""From a training set and parameters to a model."""

from collections.abc import Callable
from dataclasses import replace
from operator import call
from typing import Any

import numpy as np

from ginitree.data.folds import holdout_split
from ginitree.data.relations import Relation
from ginitree.data.training_set import TrainingSet
from ginitree.drift.profiling import profiled
from ginitree.evaluation import caveats
from ginitree.evaluation.decisions import about_rare_class
from ginitree.evaluation.leakage import warnings_about
from ginitree.evaluation.metrics import losses
from ginitree.growing.date_trials import is_moment
from ginitree.growing.preparation import problem_of
from ginitree.growing.problem import AUTO_MIN_ROWS, Problem
from ginitree.learners.boosting.ensemble import Ensemble
from ginitree.learners.fitted import Fitted, HeldOut
from ginitree.learners.forest import Batches, fit_forest, with_dates_of
from ginitree.learners.held_out_figures import kept_of
from ginitree.learners.power_calibration import fit_power, log_tilt
from ginitree.learners.single_tree import fit_tree
from ginitree.model import Examples, Model
from ginitree.params import ForestParams, Params, TreeParams
from ginitree.progress import Meter, Progress
from ginitree.schemas import Evaluation
from ginitree.threads import mapped
from ginitree.tree.calibration import Calibration, cross_fitted, fit_curves
from ginitree.tree.narrow_floats import safe_trees
from ginitree.tree.short_thresholds import with_short_thresholds

# A model leans on a feature that has this share of the importance.
_LEANS = 0.05
_LATEST_SHARE = 0.2
_LATEST_TREES = 100


def fit(
    data: TrainingSet,
    params: Params | None = None,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    batches: Batches | None = None,
) -> Model:
    """Fit the kind of model that `params` are for.

    `threads` defaults to all cores and never changes the result. `progress` is called with the
    fraction done, from any of the threads; an exception that it raises stops the fit.
    `batches` holds the parts of a forest or a booster, if they were fitted elsewhere.
    """
    params = params or TreeParams()
    problem = problem_of(data, with_dates_of(params, batches.chosen if batches else {}), threads)
    growing = Meter(progress, 1, end=0.6).task() if data.dates and progress else progress
    if isinstance(params, ForestParams):
        fitted = fit_forest(problem, params, growing, batches)
    elif isinstance(params, TreeParams):
        fitted = fit_tree(problem, growing)
    else:
        fitted = Ensemble(problem, params, threads).fit(growing, batches)
    calibration = _calibration(problem, fitted)
    chosen = fitted.chosen | {"calibration": calibration.method if calibration else "none"}
    chosen["date_parts"] = problem.params.date_parts
    if "corrected" in fitted.figures:
        fitted.figures["corrected"] = problem.date_parts.credited(fitted.figures["corrected"])
    weighted = params.class_weight is not None or params.priors is not None
    model = Model(
        task=data.target.task,
        classes=data.target.classes,
        positive_class=data.target.positive_class,
        separator=data.target.separator,
        timeline=data.target.timeline,
        features=data.features,
        column_order=data.column_order,
        settings=problem.params.model_copy(update=chosen),
        trees=safe_trees(fitted.trees, problem.source.features),
        rows=len(data),
        class_weight=problem.data.leaf_factor.tolist() if weighted else None,
        evaluation=None,
        latest_rows=None,
        warnings=[*data.warnings, *caveats.about_rows(problem)],
        combination=fitted.combination,
        candidates=fitted.candidates,
        calibration=calibration,
        figures=fitted.figures,
        grown=fitted.grown and safe_trees([fitted.grown], problem.source.features)[0],
    )
    if isinstance(params, TreeParams):
        model = _with_thresholds(model, problem.source, short=params.shortens_thresholds)
    if not fitted.held_out and (params.self_evaluation or params.calibrates):
        model.warnings.append(
            "Every tree fitted every row, so none was left to evaluate or calibrate on."
        )
    if params.self_evaluation:
        model = _examined(model, problem, fitted.held_out, Meter(progress, 1, 0.6).task())
    else:
        model = evaluated(model, problem, None)
    if progress:
        progress(1.0)
    return model


def _examined(
    model: Model, problem: Problem, held_out: HeldOut | None, progress: Progress
) -> Model:
    """A copy with its evaluation, its profile and warnings of leakage.

    The steps share the original's layout for prediction, which the copy does not keep.
    """
    steps: list[Callable[[], Any]] = [
        lambda: evaluated(model, problem, held_out, progress),
        lambda: profiled(model, problem.given, held_out),
        lambda: warnings_about(problem, model.mdi[0]),
    ]
    judged, watched, leaks = mapped(call, steps, problem.threads if model.n_trees > 1 else 1)
    warnings = [*model.warnings, *leaks, *judged.warnings[len(model.warnings) :]]
    result: Model = replace(judged, figures=judged.figures | watched.figures, warnings=warnings)
    return result


def _with_thresholds(model: Model, data: TrainingSet, *, short: bool) -> Model:
    settings = model.settings.model_copy(update={"thresholds": "short" if short else "midpoint"})
    if not short:
        return replace(model, settings=settings)
    trees = [with_short_thresholds(model.trees[0], data)]
    grown = model.grown and with_short_thresholds(model.grown, data)
    return replace(model, settings=settings, trees=trees, grown=grown)


def evaluated(
    model: Model, problem: Problem, held_out: HeldOut | None, progress: Progress | None = None
) -> Model:
    """The model with all that its held-out rows say of it."""
    if held_out is None:
        return replace(model, warnings=[*model.warnings, *caveats.about_size(model)])
    target, outputs, chose = (
        problem.target.take(held_out.rows),
        held_out.outputs,
        held_out.chose_settings,
    )
    if calibration := model.calibration:
        if calibration.method == "power" or len(outputs) < 5:
            outputs, chose = calibration(outputs), True
        else:
            weights = problem.leaf_weights(held_out.rows)
            rising = bool(problem.params.monotone)
            outputs = cross_fitted(calibration.method, outputs, target.labels, weights, rising)
    coverage = len(target) / len(problem)
    evaluation = problem.kind.evaluate(
        target, outputs, problem.costs, held_out.method, coverage, chose
    )
    halved, is_power = held_out.halved, calibration and calibration.method == "power"
    if calibration and halved is not None:
        halved = calibration(halved) if is_power else None
    if is_power and halved is not None:
        # A loss falls with one over the number of votes, and the whole forest has more of them.
        for name, with_half in losses(halved, target.labels, target.weights).items():
            own = getattr(evaluation, name)
            setattr(
                evaluation,
                name,
                max(own - max(with_half - own, 0) * (1 - held_out.voting), own / 2),
            )
    found = caveats.about_size(model)
    if not found and problem.params.predicts_mean:
        found = caveats.about_skill(problem, held_out.rows, outputs) + about_rare_class(evaluation)
    latest = None
    if dated := _date_leaned_on(model, problem):
        latest = _on_latest_rows(model, problem, dated[1], progress)
        found += caveats.about_drift(dated[0], evaluation, latest)
    figures, error_trees = kept_of(
        model, problem, replace(held_out, outputs=outputs, halved=halved)
    )
    return replace(
        model,
        evaluation=evaluation,
        latest_rows=latest,
        warnings=model.warnings + found,
        figures=model.figures | figures,
        error_trees=error_trees,
    )


def _calibration(problem: Problem, fitted: Fitted) -> Calibration | None:
    params, held_out, method = problem.params, fitted.held_out, problem.params.calibration
    if method == "none" or len(problem.kind.classes) < 2:
        return None
    if method == "auto":
        if not isinstance(params, ForestParams):
            return None
        # Balanced bags shift the probabilities on purpose, and calibration would undo that.
        suits = problem.can_validate and params.sampling != "balanced"
        if len(problem) < AUTO_MIN_ROWS and not log_tilt(problem).any():
            return None
        return fit_power(problem, fitted.trees[0], held_out if suits else None)
    if held_out is None:
        return None
    if method == "power":
        holds_weights = fitted.combination.link == "identity"
        return fit_power(problem, fitted.trees[0] if holds_weights else None, held_out)
    labels, weights = problem.target.labels[held_out.rows], problem.leaf_weights(held_out.rows)
    return fit_curves(method, held_out.outputs, labels, weights, bool(params.monotone))


def _date_leaned_on(model: Model, problem: Problem) -> tuple[str, np.ndarray] | None:
    """The name and the values of the most important datetime feature, if it matters."""
    data = problem.given
    if not data.dates or problem.target.by_time or not problem.can_validate:
        return None
    names = [feature.name for feature in data.features]
    for entry in model.importance().features:
        if entry.name in data.dates and entry.share >= _LEANS:
            times = data.matrix[:, names.index(entry.name)]
            if is_moment(times[~np.isnan(times)]):
                return entry.name, times
    return None


def _on_latest_rows(
    model: Model, problem: Problem, times: np.ndarray, progress: Progress | None
) -> Evaluation:
    data, dated = problem.given, np.flatnonzero(~np.isnan(times))
    by_time = data.target.take(dated).related_by(Relation.of("time", times[dated]))
    [split] = holdout_split(by_time, _LATEST_SHARE, 0)
    earlier, latest = dated[split.fitted], dated[split.held_out]
    params = model.params.for_rows(len(earlier)).model_copy(update={"self_evaluation": False})
    if isinstance(params, ForestParams):
        params = params.model_copy(update={"n_estimators": min(params.n_estimators, _LATEST_TREES)})
    past = fit(data.take(earlier), params, threads=problem.threads, progress=progress)
    found = past.evaluate(Examples(data.matrix[latest], data.target.take(latest)), problem.threads)
    return found.model_copy(update={"method": "holdout", "coverage": len(latest) / len(data)})
