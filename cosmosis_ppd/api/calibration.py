"""The tests on plain arrays, without CosmoSIS or any file. docs/python.md has examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from ..arrays import Array, Mask, convert_to_floats, convert_to_mask, convert_to_masks
from ..config.options import parse_run_options
from ..config.schema import RunOptions
from ..exceptions import PPDError
from ..parallel.executor import Executor
from ..pipeline.theory_source import ArrayTheorySource
from ..results.result import Result
from ..stats.diagnosis.templates import BUILT_IN_KINDS, SystematicTemplate, list_standard_templates
from ..stats.learning.requests import suggest_budget
from ..stats.noise import compute_cholesky
from ..stats.priors import Prior
from ..stats.problem import CHAIN, PIPELINE, POSTERIORS, PointSelection, TestProblem
from ..stats.samples import Samples
from ..stats.settings import AccuracySettings
from ..stats.simulations import Simulations
from ..stats.split import Split
from ..stats.statistics import CHI2
from ..workflow.active_learning import TestOutput
from ..workflow.posteriors import AlternativePosterior, analyse_both_posteriors


def p_value(split: Split, data: ArrayLike, samples: Samples) -> tuple[float, float]:
    """Return the raw p of `data` (point,) and its sampling error.

    p is the weighted mean of the exact tail probability over the posterior `samples` (equation 3
    of docs/method.md).
    """
    _check_samples(split, samples, "samples")
    residuals = convert_to_floats(data, "data", (split.n_points,)) - samples.theory
    p, error = samples.estimate_mean(split.drop_subsets().compute_tails(residuals))
    return float(p[0]), float(error[0])


def calibrate(
    split: Split,
    data: ArrayLike,
    samples: Samples,
    fiducial: ArrayLike,
    *,
    priors: Sequence[Prior] | None = None,
    predict: Callable[[Array], ArrayLike] | None = None,
    max_samples: int | None = None,
    n_sim: int = RunOptions.n_sim,
    seed: int = RunOptions.seed,
    threshold: float = RunOptions.threshold,
    method: str = RunOptions.method,
    noiseless: Samples | None = None,
    statistics: Sequence[str] = (CHI2,),
    probes: Mapping[str, ArrayLike] | None = None,
    drop: ArrayLike | None = None,
    other_fiducials: ArrayLike | None = None,
    diagnose: bool | None = None,
    scales: ArrayLike | None = None,
    templates: Mapping[str, ArrayLike] | None = None,
    posterior: str | None = None,
    resample_priors: bool = RunOptions.resample_priors,
) -> Result:
    """Return the raw p, the calibrated p̃ and the verdict of one test (Doux et al. 2021).

    Parameters
    ----------
    split
        The covariance, with the given and the replicated points.
    data : (point,)
        The observed data.
    samples
        A chain that was fitted to the given points, with its theory at all points.
    fiducial : (point,)
        The model's theory at the parameters that the simulations are drawn around.
    priors
        One for each column of `samples.parameters`. With them, each simulation's posterior is
        sampled on a surrogate. Without them, the chain is shifted by its linear response.
    predict
        Maps parameters (row, parameter) to theory (row, point), to validate the surrogate and to
        train it further. A row of NaN marks a point with zero prior.
    max_samples
        The most rows that `predict` is given.
    n_sim, seed, threshold, method, statistics, diagnose, resample_priors
        The options of the same names in [ppd]; see docs/options.md.
    noiseless
        A chain that was fitted to `fiducial`, for `method="importance"` to reweight.
    probes
        Masks (point,) by name, whose detectable amplitude is reported.
    drop : (point,)
        A mask of given points, whose effect on the parameters is reported.
    other_fiducials : (fiducial, point)
        Theory vectors around which a p̃ near the threshold is repeated.
    scales : (point,)
        The angle or multipole of each point, for the tilts that the diagnosis fits.
    templates
        Systematic errors (point,) by name, for the diagnosis. They switch it on by default.
    posterior
        For samples that do not follow from `priors` and the data: "chain" tests them as they are,
        and "pipeline" tests the posterior that does follow.

    Raises
    ------
    PPDError
        For bad input, or if those two posteriors give different verdicts and none is named.
    """
    settings = AccuracySettings()
    options = parse_run_options(
        n_sim=n_sim,
        seed=seed,
        threshold=threshold,
        method=method,
        resample_priors=resample_priors,
        statistics=statistics if isinstance(statistics, str) else " ".join(statistics),
        max_samples=settings.max_array_calls if max_samples is None else max_samples,
    )
    if posterior not in (None, *POSTERIORS):
        raise PPDError(f"posterior = {posterior!r} is not valid: it must be one of {POSTERIORS}.")
    _check_samples(split, samples, "samples")
    if round(samples.ess) < settings.min_ess:
        raise PPDError(
            f"{samples.ess:.0f} independent samples can't support a p̃. "
            f"Use at least {settings.min_ess}."
        )
    length, priors = split.n_points, _validate_priors(priors, samples)
    fiducial = convert_to_floats(fiducial, "fiducial", (length,))
    given = np.isin(np.arange(length), split.given)
    factor = compute_cholesky(split.noise.covariance)
    problem = TestProblem(
        noise=split.noise,
        data=convert_to_floats(data, "data", (length,)),
        given=given,
        replicated=np.isin(np.arange(length), split.replicated),
        simulations=Simulations(fiducial, factor, options.n_sim, options.seed),
        threshold=options.threshold,
        method=options.method,
        statistics=options.statistics,
        settings=settings,
        priors=priors,
        resample_priors=options.resample_priors,
        posterior=posterior or PIPELINE,
        parameter_names=tuple(f"x{index}" for index in range(len(priors or ()))),
        subsets=split.masks,
        pairs={name: PointSelection(name, mask) for name, mask in split.masks.items()},
        probes=convert_to_masks({} if probes is None else probes, "probes", length),
        drop=None if drop is None else _select_dropped_points(drop, given),
    )
    if noiseless is not None:
        _check_samples(split, noiseless, "noiseless")
        problem = replace(problem, calibration_chain=(noiseless, fiducial))
    if other_fiducials is not None:
        others = convert_to_floats(other_fiducials, "other_fiducials", (None, length))
        problem = replace(problem, other_fiducials=tuple(others))
    if (options.is_diagnosis_enabled or templates) if diagnose is None else diagnose:
        problem = replace(problem, templates=_list_templates(problem, scales, templates or {}))
    samples = _add_parameter_columns(samples)
    source = ArrayTheorySource.from_samples(samples, predict, options.max_samples or 0)
    return _analyse_arrays(source, problem, is_posterior_named=posterior is not None)


def _analyse_arrays(
    source: ArrayTheorySource, problem: TestProblem, *, is_posterior_named: bool
) -> Result:
    """Return the result of a problem, with the fields on its samples and calls."""

    def make_alternative(
        source: ArrayTheorySource, problem: TestProblem, first: TestOutput
    ) -> AlternativePosterior | None:
        if is_posterior_named or not first.analysis.chain_disagrees:
            return None
        return AlternativePosterior(source, replace(problem, posterior=CHAIN))

    with threadpool_limits(1, "blas"):
        outputs = analyse_both_posteriors({source: problem}, make_alternative, Executor())
    result, ess = outputs[source].analysis.result, source.samples.ess
    if result.calls_needed:
        default_budget = problem.settings.max_array_calls
        needed = suggest_budget(result.calls_needed, source.budget, default_budget)
        remedy = "give `predict`" if source.predict is None else f"set max_samples = {needed}"
        result = replace(result, calls_needed=needed)
        result = result.add_notes(f"The test lacks true theory vectors: {remedy}.")
    call_count = sum(source.batch_sizes)
    return replace(result, chain_ess=ess, independent_samples=ess, pipeline_calls=call_count)


def _check_samples(split: Split, samples: Samples, name: str) -> None:
    """Raise `PPDError` unless the argument `name` holds samples with theory at every point."""
    if not (isinstance(split, Split) and isinstance(samples, Samples)):
        raise PPDError(f"`split` must be a Split, and `{name}` must be Samples.")
    convert_to_floats(samples.theory, f"{name}.theory", (None, split.n_points))


def _validate_priors(priors: Sequence[Prior] | None, samples: Samples) -> tuple[Prior, ...] | None:
    """Return the `priors` as a tuple, if there is one for each parameter of the `samples`."""
    if priors is None:
        return None
    priors = tuple(priors)
    if not all(isinstance(prior, Prior) for prior in priors):
        raise PPDError("`priors` must hold one Prior for each parameter.")
    if samples.parameters is None or samples.parameters.shape[1] != len(priors):
        raise PPDError("`priors` needs samples with `parameters`, one column for each prior.")
    for column, (values, prior) in enumerate(zip(samples.parameters.T, priors, strict=True)):
        if not prior.could_produce_samples(values):
            raise PPDError(
                f"Column {column} of `parameters` is constant, or lies outside its prior. Give "
                "the parameters that vary, in the order of their priors."
            )
    return priors


def _list_templates(
    problem: TestProblem, scales: ArrayLike | None, user_templates: Mapping[str, ArrayLike]
) -> tuple[SystematicTemplate, ...]:
    """Return the standard templates of each distinct probe or subset, and then the user's."""
    shape = (len(problem.data),)
    scale_array = None if scales is None else convert_to_floats(scales, "scales", shape)
    groups = {**problem.probes, **problem.subsets, "all": problem.replicated}
    groups = {name: mask & problem.replicated for name, mask in groups.items()}
    distinct = {mask.tobytes(): name for name, mask in reversed(groups.items()) if mask.any()}
    templates: list[SystematicTemplate] = []
    for name in distinct.values():
        templates += list_standard_templates(name, groups[name], scale_array)
    for name, values in user_templates.items():
        if name in BUILT_IN_KINDS:
            raise PPDError(f"The template '{name}' has the name of a built-in shape. Rename it.")
        vector = convert_to_floats(values, name, shape)
        templates.append(SystematicTemplate.from_vector(name, "all", vector))
    return tuple(templates)


def _select_dropped_points(drop: ArrayLike, given: Mask) -> PointSelection:
    """Return the `given` points that the mask `drop` selects."""
    mask = convert_to_mask(drop, "drop", len(given)) & given
    if not 0 < mask.sum() < given.sum():
        raise PPDError("`drop` must select some of the given points, and not all.")
    return PointSelection("drop", mask)


def _add_parameter_columns(samples: Samples) -> Samples:
    """Return the samples with their parameters as the columns x0, x1 and so on, for `drop`."""
    if samples.parameters is None or samples.columns:
        return samples
    return replace(samples, columns={f"x{i}": x for i, x in enumerate(samples.parameters.T)})
