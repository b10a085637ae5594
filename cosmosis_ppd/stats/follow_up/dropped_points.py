"""The effect of dropping some given points on the posterior and the test, by reweighting."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...results.plots import Contours
from ...results.result import DroppedPoints, ParameterShift
from ..calibration.p_tilde import SECONDARY_SIMULATION_COUNT, calibrate_p_values
from ..calibration.pilot import run_pilot
from ..posterior.linear_response import LinearResponsePosterior
from ..posterior.surrogate_posterior import SurrogatePosterior
from ..problem import PointSelection, TestProblem
from ..samples import Samples, compute_log_weights, normalise_log_weights, resample_indices
from ..surrogate.emulator import Trainer
from ..tails import TINY

_MIN_REWEIGHTED_ESS = 100
"""The effective sample size that reweighting must leave. It determines a mean to 0.1σ."""
_MAX_SAMPLE_WEIGHT = 0.04
"""A sample with more weight suggests that the new posterior extends beyond the old one."""
_PREFERRED_AXES = ("cosmological_parameters--omega_m", "cosmological_parameters--s_8")


def drop_points(
    problem: TestProblem, before: Samples, points: PointSelection
) -> tuple[DroppedPoints, Contours | None]:
    """Return the parameter shifts and the test's result without `points`, and contours to plot.

    `before` samples the posterior of all given points, and the shifts are those of its `columns`.
    Each weight is multiplied by L(remaining points) / L(given points) (Doux et al. 2021, §4.7). If
    too few samples keep any weight, the result has only a note, and there are no contours.
    """
    remaining = problem.given & ~points.mask
    residuals = problem.data - before.theory
    given_chi2 = problem.noise.compute_chi2(residuals, problem.given)
    remaining_chi2 = problem.noise.compute_chi2(residuals, remaining)
    log_weights = compute_log_weights(before.weights) + (given_chi2 - remaining_chi2) / 2
    after = replace(before, weights=normalise_log_weights(log_weights))

    is_reliable = after.ess >= _MIN_REWEIGHTED_ESS and after.weights.max() <= _MAX_SAMPLE_WEIGHT
    dropped = DroppedPoints(
        selection=points.text,
        n_dropped=int(points.mask.sum()),
        ess=round(after.ess),
        reweighting_holds=bool(is_reliable),
    )
    if not is_reliable:
        note = (
            "the posterior moves or widens too much for reweighting to hold. To see how, add "
            "a test with refit = T and the other points as given."
        )
        return replace(dropped, note=note), None

    shifts = {
        name: _compute_shift(column, before.weights, after.weights)
        for name, column in before.columns.items()
    }
    if (replicated := problem.replicated & ~points.mask).any():
        split = replace(problem, given=remaining, replicated=replicated, subsets={}).make_split()
        posterior = LinearResponsePosterior(split, problem.data, after, problem.settings)
        simulations = problem.simulations.limit_count(SECONDARY_SIMULATION_COUNT)
        pilot = run_pilot(posterior, simulations, problem.threshold)
        result = calibrate_p_values(pilot, simulations)
        dropped = replace(dropped, estimates={"p": result.p[0], "p_tilde": result.p_tilde[0]})
    return replace(dropped, shifts=shifts), _make_contours(before, after, shifts)


def _compute_shift(values: Array, old_weights: Array, new_weights: Array) -> ParameterShift:
    """Return the change in the mean of `values` (sample,), with its delta-method error.

    Both are in units of the standard deviation under `old_weights`.
    """
    old_deviations, new_deviations = values - old_weights @ values, values - new_weights @ values
    std = max(np.sqrt(old_weights @ old_deviations**2), TINY)
    shift = (new_weights - old_weights) @ old_deviations
    error = np.linalg.norm(new_weights * new_deviations - old_weights * old_deviations)
    return ParameterShift(sigma=float(shift / std), error=float(error / std))


def _make_contours(
    before: Samples, after: Samples, shifts: Mapping[str, ParameterShift]
) -> Contours | None:
    """Return the samples in two columns: Ωm and S₈ if present, or else those that shift most."""
    names = [name for name in _PREFERRED_AXES if name in shifts]
    names += sorted(shifts, key=lambda name: -abs(shifts[name].sigma))
    axes = {name: before.columns[name] for name in list(dict.fromkeys(names))[:2]}
    return Contours(axes=axes, before=before.weights, after=after.weights) if axes else None


def draw_emulated_samples(
    posterior: SurrogatePosterior, samples: Samples, trainer: Trainer, count: int = 1000
) -> Samples:
    """Return `count` equally weighted samples of `posterior`, with the surrogate's theory.

    They have the same `columns` as the pipeline's `samples`. Derived columns are emulated with
    `trainer`. If the effective size of `samples` is at least `count`, they are returned unchanged.
    """
    if samples.ess >= count:
        return samples
    surrogate, draws = posterior.sampler.surrogate, posterior.draws
    rows = resample_indices(draws.weights, count)
    x = draws.x[rows, : surrogate.parameter_count]
    parameters = surrogate.transform.restore_parameters(x)
    training_x = surrogate.transform.transform_parameters(samples.known_parameters)
    columns = {}
    for name, column in samples.columns.items():
        is_same_parameter = np.all(samples.known_parameters == column[:, None], axis=0)
        if is_same_parameter.any():
            columns[name] = parameters[:, is_same_parameter.argmax()]
        else:
            mean, std = column.mean(), column.std() or 1.0
            emulator = trainer(training_x, (column[:, None] - mean) / std, np.ones(len(samples)))
            columns[name] = mean + std * emulator(x)[0].astype(float)
    theory = surrogate.basis.reconstruct_theory(draws.y[rows])
    return Samples(theory, np.ones(count), parameters, columns=columns)
