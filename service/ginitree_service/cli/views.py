"""Each kind of reply, laid out for a reader."""

import json
from datetime import datetime

from ginitree import schemas
from ginitree.columns import Label, label_text
from ginitree_service import results
from ginitree_service.cli.terminal import facts, grid, say, spelled
from ginitree_service.client import replies

_SCORES = {
    "accuracy",
    "baseline_accuracy",
    "balanced_accuracy",
    "log_loss",
    "roc_auc",
    "mean_cost",
    "quadratic_kappa",
    "rmse",
    "mae",
    "r2",
}
_MOST_LEVELS = 8
_MOST_CLASSES = 12
_BAR_WIDTH = 24


def _time(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def _listed(labels: list[Label]) -> str:
    rest = [f"and {len(labels) - _MOST_LEVELS:,} more"] * (len(labels) > _MOST_LEVELS)
    return ", ".join([*map(label_text, labels[:_MOST_LEVELS]), *rest])


def datasets(found: list[replies.Dataset]) -> None:
    rows = ((d.id, d.name, d.rows, len(d.columns), _time(d.created_at)) for d in found)
    grid(["id", "name", "rows", "columns", "created"], rows)


def dataset(found: replies.Dataset) -> None:
    facts(dataset=found.id, name=found.name, rows=found.rows)
    say("")
    rows = (
        (
            column.name,
            column.type,
            column.missing,
            column.distinct,
            _listed([level.value for level in column.levels])
            if column.levels
            else f"{spelled(column.min)} to {spelled(column.max)}" * (column.min is not None),
        )
        for column in found.columns
    )
    grid(["column", "type", "missing", "distinct", "values"], rows)


def jobs(found: list[replies.Job]) -> None:
    rows = (
        (j.id, j.type, j.status, f"{j.progress:.0%}", j.model_id, _time(j.created_at))
        for j in found
    )
    grid(["id", "type", "status", "progress", "model", "created"], rows)


def job(found: replies.Job) -> None:
    facts(
        job=found.id,
        type=found.type,
        status=found.status,
        progress=None if found.finished else f"{found.progress:.0%}",
        dataset=found.dataset_id,
        model=found.model_id,
        error=found.error,
    )


def models(found: list[replies.Model]) -> None:
    rows = (
        (
            *(m.ref, ", ".join(m.aliases) or None, m.kind, m.target, m.rows),
            m.evaluation and m.evaluation.accuracy,
            m.evaluation and m.evaluation.rmse,
            _time(m.created_at),
        )
        for m in found
    )
    grid(["model", "aliases", "kind", "target", "rows", "accuracy", "rmse", "created"], rows)


def model(found: replies.Model) -> None:
    scores = found.evaluation
    facts(
        model=found.ref,
        id=found.id,
        aliases=", ".join(found.aliases) or None,
        kind="tree" if found.kind == "tree" else f"forest of {found.trees:,} trees",
        target=found.target,
        classes=found.classes and _listed(found.classes),
        features=_listed([feature.name for feature in found.features]),
        rows=found.rows,
        leaves=found.leaves,
        depth=found.depth,
        scored_by=scores and scores.method.replace("_", " "),
        **(scores.model_dump(include=_SCORES) if scores else {}),
    )


def evaluation(found: schemas.Evaluation) -> None:
    facts(rows=found.rows, **found.model_dump(include=_SCORES))
    if not (found.per_class and found.confusion_matrix):
        return
    labels = [label_text(entry.label) for entry in found.per_class]
    confused = labels if len(labels) <= _MOST_CLASSES else []
    rows = (
        (label, entry.weight, entry.precision, entry.recall, *counts)
        for label, entry, counts in zip(
            labels, found.per_class, found.confusion_matrix, strict=True
        )
    )
    say("")
    grid(["actual", "weight", "precision", "recall", *(f"as {name}" for name in confused)], rows)


def tuning(found: results.Tuned) -> None:
    nested = found.nested.evaluation.model_dump(include=_SCORES) if found.nested else {}
    facts(
        model=f"{found.name}@{found.version}",
        **{f"nested_{name}": score for name, score in nested.items()},
    )
    say("")
    rows = ((t.score, t.standard_error, json.dumps(t.params)) for t in found.trials)
    grid([found.metric, "standard error", "parameters"], rows)


def importance(found: schemas.Importance) -> None:
    rows = (
        (
            *(f.name, f.importance, f.standard_error, f.above_noise, f.share),
            "█" * round(f.share * _BAR_WIDTH),
        )
        for f in found.features
    )
    measure = f"importance ({found.method})"
    grid(["feature", measure, "standard error", "above noise", "share", ""], rows)


def condition(split: replies.Split, side: schemas.Side, gaps: bool) -> str:
    """When a row goes to one side. `gaps` is whether to say where a gap goes."""
    left = side == "left"
    if isinstance(split, schemas.CategoricalSplit):
        test = f"in {{{_listed(split.left_categories if left else split.right_categories)}}}"
    elif split.threshold is None:
        return f"{split.feature} is {'known' if left else 'missing'}"
    else:
        # Fifteen digits hide the last bit of a midpoint. The exports are exact.
        test = f"{'<=' if left else '>'} {split.threshold_date or f'{split.threshold:.15g}'}"
    return f"{split.feature} {test}" + " or missing" * (gaps and split.missing == side)


def tree(nodes: list[replies.Node], of: replies.Model, max_depth: int | None) -> None:
    gappy = {feature.name for feature in of.features if feature.has_missing}
    lines, ahead = [], [(nodes[0], "", "", "all rows")]
    while ahead:
        node, lead, indent, test = ahead.pop()
        answer = spelled(node.prediction)
        if node.probabilities and of.classes:
            share = node.probabilities[of.classes.index(node.prediction)]
            answer = f"{label_text(node.prediction)} {share:.0%}"
        size = f"{spelled(node.rows)} {'row' if node.rows == 1 else 'rows'}"
        cut = node.split is not None and node.depth == max_depth
        lines.append(f"{lead}[{node.id}] {test}: {answer}, {size}" + " …" * cut)
        if node.split and node.left and node.right and not cut:
            split, gaps = node.split, node.split.feature in gappy
            ahead += [
                (
                    nodes[node.right],
                    f"{indent}└─ ",
                    f"{indent}   ",
                    condition(split, "right", gaps),
                ),
                (nodes[node.left], f"{indent}├─ ", f"{indent}│  ", condition(split, "left", gaps)),
            ]
    say(*lines)


def splits(report: replies.SplitReport, every: bool) -> None:
    facts(rows=report.rows, impurity=report.impurity)
    say("")
    rows = (
        (
            condition(candidate.split, "left", gaps=False),
            *(candidate.gain, candidate.weighted_impurity),
            *(candidate.left.rows, candidate.right.rows, feature.p_adjusted),
            "chosen" if candidate.split == report.chosen else None,
        )
        for feature in report.features
        if feature.best
        for candidate in (feature.candidates if every else [feature.best])
    )
    grid(["split", "gain", "weighted impurity", "left rows", "right rows", "p", ""], rows)


def explanations(found: replies.Explanations) -> None:
    for row, answer in enumerate(found.predictions):
        k = found.classes.index(answer) if found.classes else 0
        base, output = spelled(found.base_values[k]), spelled(found.outputs[row][k])
        name = label_text(answer) if found.classes else "prediction"
        steps = found.paths[row].steps if found.paths else []
        say(f"Row {row + 1}: {name} {output}, from a mean of {base}")
        say(*(f"  {step.text}" for step in steps), "")
        parts = zip(found.features, (values[k] for values in found.shap_values[row]), strict=True)
        grid(["feature", "SHAP value"], sorted(parts, key=lambda part: -abs(part[1])))
        say("")
