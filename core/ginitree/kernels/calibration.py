"""The log loss of the curve in `learners/power_calibration.py`, and its derivatives."""

import math

from ginitree.kernels.compiler.jit import entry
from ginitree.kernels.layout import Floats, Indexes


@entry
def assess_curve(
    at: Floats,
    starts: Indexes,
    classes: Indexes,
    logs: Floats,
    labels: Indexes,
    weights: Floats,
    prior: Floats,
    tilt: Floats,
    shares: Floats,
    out: Floats,
) -> float:
    """The loss `at` (log γ, logit δ, β).

    Row i's votes are the entries from `starts[i]` of `classes`, and of `logs`, the log of their
    shares. `shares` has room for one row. `out` (4, 3) must start as zeros. It gets the Fisher
    information, and then the gradient of the log likelihood.
    """
    exponent, noise, loss = math.exp(at[0]), 1 / (1 + math.exp(-at[1])), 0.0
    all_prior = 0.0
    for share in prior:
        all_prior += share
    for i in range(len(labels)):
        voted, own = classes[starts[i] : starts[i + 1]], logs[starts[i] : starts[i + 1]]
        whole = mean_log = mean_tilt = 0.0
        for j in range(len(voted)):
            shares[j] = math.exp(exponent * own[j] + min(max(at[2] * tilt[voted[j]], -200), 200))
            whole += shares[j]
            mean_log += shares[j] * own[j]
            mean_tilt += shares[j] * tilt[voted[j]]
        mean_log, mean_tilt = mean_log / whole, mean_tilt / whole
        # A class with no vote has the probability δ prior, which changes only with δ.
        unvoted, hit, hit_slopes = all_prior, noise * prior[labels[i]], (0.0, 1 - noise, 0.0)
        for j in range(len(voted)):
            k, share = voted[j], shares[j] / whole
            probability, unvoted = (1 - noise) * share + noise * prior[k], unvoted - prior[k]
            scale = (1 - noise) / probability
            # How the log of the probability changes with each of the three numbers.
            slopes = (
                scale * share * exponent * (own[j] - mean_log),
                scale * noise * (prior[k] - share),
                scale * share * (tilt[k] - mean_tilt),
            )
            for a in range(3):
                for b in range(3):
                    out[a, b] += weights[i] * probability * slopes[a] * slopes[b]
            if k == labels[i]:
                hit, hit_slopes = probability, slopes
        out[1, 1] += weights[i] * noise * unvoted * (1 - noise) ** 2
        for a in range(3):
            out[3, a] += weights[i] * hit_slopes[a]
        loss -= weights[i] * math.log(hit)
    return loss
