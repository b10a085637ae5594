"""The choice of a fiducial point within a test's model: its fixed values, ranges and pipeline.

A drawn parameter is one that the test's theory depends on but its chain did not sample, so that it
is drawn from its prior. See "The null hypothesis" in docs/method.md.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize

from ..arrays import Array, Mask
from ..chains.header import Header
from ..exceptions import PPDError
from ..likelihoods.module_options import CUT_PREFIXES
from ..pipeline.chain_theory import PipelineTheory
from ..stats.priors import is_within_limits
from ..stats.samples import Samples
from ..validation.budget import BEST_SAMPLE_COUNT, DRAWN_FIT_ITERATIONS, count_initial_samples
from ..validation.inputs import Inputs
from ..validation.resolved_test import ResolvedTest
from ..validation.unsampled import is_same_theory
from .fiducial import Fiducial, list_converged_configs

_DIFFERENCE_STEP = 0.003
"""The finite-difference step of a drawn parameter, in standard deviations of its prior."""
_CHI2_TOLERANCE = 0.1
"""The fit of the drawn parameters ends when an iteration lowers χ² by less than about this."""
_FAILED_RESIDUAL = 1e6
"""The value of every residual of a failed pipeline call, which makes the fit reject that step."""


def choose_fiducial(test: ResolvedTest, shared: Fiducial, inputs: Inputs) -> Fiducial:
    """Return the first fiducial point that lies within a test's model.

    The candidates are the run's `shared` point, then the best sample of each converged chain, and
    lastly the best sample of the test's chain, with any drawn parameters fitted to the data.
    """
    if _is_in_model(test, shared):
        return shared
    source = test.source
    for config in list_converged_configs(inputs):
        chain = inputs.load_chain(config)
        if chain is not shared.chain and set(source.names) <= set(chain.names):
            candidate = Fiducial.submit_best_samples(config, inputs)()
            if _is_in_model(test, candidate):
                return candidate
    rows = test.chain.find_best_rows(BEST_SAMPLE_COUNT)
    if isinstance(source, PipelineTheory) and source.drawn:
        best = _fit_drawn_parameters(test, source, rows, inputs)
    else:
        best = source.submit_rows(rows, np.ones(len(rows)), test.name)()
    return Fiducial(test.chain, test.likelihoods, source.predicted, best, source.names)


def select_fiducial_samples(test: ResolvedTest, fiducial: Fiducial) -> tuple[Array, Array]:
    """Return the fiducial point, and those other best samples that lie within a test's priors.

    The results are the test's parameters (sample, parameter) and theory (sample, point).
    """
    parameters = fiducial.get_parameters(test.source.names)
    is_selected = _is_within_priors(test, parameters)
    is_selected[0] = True
    return parameters[is_selected], fiducial.get_theory(test)[is_selected]


def _is_within_priors(test: ResolvedTest, parameters: Array) -> Mask:
    """Return which rows of `parameters` a test's priors allow. Unknown priors allow all."""
    if test.priors is None:
        return np.ones(len(parameters), bool)
    return is_within_limits(test.priors, parameters)


def _is_in_model(test: ResolvedTest, fiducial: Fiducial) -> bool:
    """Return whether a fiducial point has all of a test's parameters, and gives the same theory.

    Without a pipeline to call, the headers of the two chains must describe the same model.
    """
    if fiducial.locate_points(test) is None or not set(test.source.names) <= set(fiducial.names):
        return False
    parameters = fiducial.get_parameters(test.source.names)[:1]
    if fiducial.chain is not test.chain and not _is_within_priors(test, parameters)[0]:
        return False
    if test.pipeline_source is None:
        return _describe_model(fiducial.chain.header) == _describe_model(test.chain.header)
    try:
        theory = test.pipeline_source.submit_points(parameters, test.name)().theory[0, test.used]
    except PPDError:
        return False
    expected = fiducial.get_theory(test)[0]
    return bool(is_same_theory(theory, expected, test.noise.sigma, test.settings).all())


def _describe_model(header: Header) -> object:
    """Return a header's fixed values, and its modules' options apart from those that cut points."""
    values = {name: text.split() for name, text in header.values.items()}
    fixed = {name: words if len(words) == 1 else None for name, words in values.items()}
    return fixed, [
        {key: value for key, value in options.items() if not key.startswith(CUT_PREFIXES)}
        for options in map(header.get_own_options, header.modules)
    ]


def _fit_drawn_parameters(
    test: ResolvedTest, source: PipelineTheory, rows: Array, inputs: Inputs
) -> Samples:
    """Return the chain's samples `rows`, with the drawn parameters that fit a test's data best.

    The fit is made at the first of the `rows`, and starts from the best of the initial draws. A
    prior predictive test draws no simulations around the result, so it gets that draw instead.
    """
    initial = source.submit_samples(count_initial_samples(test, inputs.options), test.name)()
    whitener = test.noise.compute_whitener(np.arange(len(test.data)))
    best_index = int(np.argmin(np.sum(_compute_residuals(test, whitener, initial) ** 2, axis=1)))
    if not test.given.any():
        return initial.select_rows(np.array([best_index]))
    sampled = test.chain.parameters[rows]
    draws = initial.known_parameters[:, len(test.chain.names) :]
    start = np.r_[sampled[0], draws[best_index]]
    fitted = _solve_least_squares(test, source, whitener, draws, start)
    best = source.submit_points(np.hstack([sampled, np.tile(fitted, (len(rows), 1))]), test.name)()
    return replace(best, rows=rows[best.rows])


def _compute_residuals(test: ResolvedTest, whitener: Array, samples: Samples) -> Array:
    """Return the whitened residuals of the data and then the drawn parameters' pulls, by sample.

    The pull is (value − mean) / σ for a Gaussian prior, and zero for any other.
    """
    start = len(test.chain.names)
    pulls = [
        (samples.known_parameters[:, index] - prior.mean) / prior.sigma
        for index, prior in enumerate((test.priors or ())[start:], start)
    ]
    return np.column_stack([(test.data - samples.theory[:, test.used]) @ whitener.T, *pulls])


def _solve_least_squares(
    test: ResolvedTest, source: PipelineTheory, whitener: Array, draws: Array, start: Array
) -> Array:
    """Return the drawn parameters that minimise the squares of `_compute_residuals`.

    Parameters
    ----------
    whitener : (degree of freedom, point)
        The whitening matrix of the test's points.
    draws : (sample, drawn parameter)
        Draws from the priors. The fit uses coordinates x in which they are standardised.
    start : (parameter,)
        The values at which the chain's parameters are held, and then the drawn ones to start from.
    """
    sampled, initial = np.split(start, [len(test.chain.names)])
    mean, std = draws.mean(axis=0), draws.std(axis=0)
    residual_count = len(whitener) + len((test.priors or ())[len(sampled) :])

    def evaluate_residuals(x: Array) -> Array:
        parameters = np.hstack([np.tile(sampled, (len(x), 1)), mean + std * x])
        residuals = np.full((len(x), residual_count), _FAILED_RESIDUAL)
        try:
            samples = source.submit_points(parameters, test.name)()
        except PPDError:
            return residuals
        residuals[samples.rows] = _compute_residuals(test, whitener, samples)
        return residuals

    def compute_jacobian(x: Array) -> Array:
        # Every step is towards the mean of the prior, and so away from its limits.
        steps = np.where(x < 0, _DIFFERENCE_STEP, -_DIFFERENCE_STEP)
        residuals = evaluate_residuals(np.vstack([x, x + np.diag(steps)]))
        return np.asarray((residuals[1:] - residuals[0]).T / steps)

    limits = np.array([source.pipeline.parameters[name].limits for name in source.drawn]).T
    solution = optimize.least_squares(
        lambda x: evaluate_residuals(x[None])[0],
        x0=(initial - mean) / std,
        jac=compute_jacobian,
        bounds=(limits - mean) / std,
        ftol=_CHI2_TOLERANCE / len(whitener),
        max_nfev=DRAWN_FIT_ITERATIONS,
    )
    return np.asarray(mean + std * solution.x)
