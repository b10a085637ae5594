"""The amplitude of each systematic template in the data, with the parameters free to absorb it.

An augmented vector holds the whitened data points, followed by the pseudo-observations that
represent the priors. Let r be the augmented residual and t an augmented template, each minus its
least-squares fit by the linearised model. Then the amplitude is t·r / t·t, with the error 1/|t|.
Under the null hypothesis, z = t·r / |t| is standard normal for any true parameters. See "Method" in
docs/diagnosis.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from ...arrays import Array
from ...results.result import Diagnosis
from ..calibration.look_elsewhere import compute_ecdf
from ..calibration.proportions import estimate_proportion
from ..simulations import RandomStream, Simulations
from ..split import Split
from .linearised_model import LinearisedModel
from .templates import AMPLITUDE, PRIOR, TILT, SystematicTemplate

_MIN_NORM_FRACTION = 1e-5
"""A template that keeps a smaller fraction of its norm lies within the model or the free modes."""
_MAX_PRIOR_FRACTION = 0.5
"""The parameters absorb a template if the pseudo-observations give this fraction of t·t."""
_MIN_PRIOR_PRECISION = 0.02
"""Data with a smaller fraction of a prior's precision can't detect even a 10σ error in it."""
_MAX_DEGENERATE_CHI2 = 4.0
"""A template within this Δχ² of the best is over e⁻² times as likely, and is reported `as_good`."""


@dataclass(frozen=True)
class TemplateFits:
    """The result of a diagnosis.

    Attributes
    ----------
    entries : tuple of Diagnosis
        The fit of each template, starting with the most significant.
    simulated_global_p : (simulation,)
        The `global_p` of each simulation's most significant template.
    best_fit_theory : (data point,)
        The best fit of the model together with the first template.
    """

    entries: tuple[Diagnosis, ...]
    simulated_global_p: Array
    best_fit_theory: Array


def fit_templates(
    split: Split,
    data: Array,
    model: LinearisedModel,
    templates: Sequence[SystematicTemplate],
    simulations: Simulations,
) -> TemplateFits | None:
    """Fit each template to `data` (point,), and calibrate its significance on `simulations`.

    Templates that the `model` absorbs are omitted. Return None if it absorbs all of them.
    """
    whitener = _make_whitener(split)
    dof = len(whitener)
    design = np.vstack([whitener @ model.jacobian.T, model.prior_matrix])
    pseudoinverse = linalg.pinv(design)
    vectors = np.array([template.compute_vector(model.mean) for template in templates])
    vectors = vectors.reshape(-1, split.n_points)
    augmented = np.pad(vectors @ whitener.T, [(0, 0), (0, len(model.prior_data))])
    projected = augmented - augmented @ pseudoinverse.T @ design.T
    raw_information = vectors**2 @ (1 / np.diag(split.noise.covariance))
    templates, combinations = _select_identifiable(templates, raw_information, projected, dof)
    if not templates:
        return None

    augmented, projected = combinations @ augmented, combinations @ projected
    residual = np.r_[whitener @ (data - model.mean), model.prior_data]
    errors = 1 / np.linalg.norm(projected, axis=1)
    z = errors * (projected @ residual)
    amplitudes = z * errors
    variables = (residual - amplitudes[:, None] * augmented) @ pseudoinverse.T
    theories = model.mean + variables @ model.jacobian

    p_tilde, max_z = _simulate_significance(whitener, projected, np.abs(z), simulations)
    order = np.argsort(-np.abs(z), kind="stable")
    best = order[0]
    entries = []
    for index in order:
        template = templates[index]
        scale = _compute_rescaling(template, whitener, model.mean, theories[index])
        global_p = float(np.mean(max_z >= abs(z[index])))
        entry = Diagnosis(
            shape=template.kind,
            points=template.points,
            size=float(amplitudes[index] * scale),
            size_error=float(errors[index] * scale),
            as_good=bool(z[best] ** 2 - z[index] ** 2 < _MAX_DEGENERATE_CHI2),
            estimates={
                "p_tilde": estimate_proportion(p_tilde[index], {}, simulations.count),
                "global_p": estimate_proportion(global_p, {}, simulations.count),
            },
        )
        entries.append(entry)
    best_fit = theories[best] + amplitudes[best] * templates[best].compute_vector(model.mean)
    return TemplateFits(tuple(entries), compute_ecdf(-max_z), best_fit[: split.data_count])


def _make_whitener(split: Split) -> Array:
    """Return the whitener (degree of freedom, point) of all given and replicated points."""
    used = np.union1d(split.given, split.replicated)
    matrix = split.noise.compute_whitener(used) if split.is_conditional else split.given_whitener
    whitener = np.zeros((len(matrix), split.n_points))
    whitener[:, used] = matrix
    return whitener


def _compute_rescaling(
    template: SystematicTemplate, whitener: Array, mean_theory: Array, fitted_theory: Array
) -> float:
    """Return the factor that turns a fraction of `mean_theory` into one of `fitted_theory`.

    The latter is the theory as fitted with `template`. The factor is one for an additive template.
    """
    if not template.is_relative:
        return 1.0
    at_mean, at_fit = (whitener @ template.compute_vector(t) for t in (mean_theory, fitted_theory))
    return float(np.linalg.norm(at_mean) / np.linalg.norm(at_fit))


def _select_identifiable(
    templates: Sequence[SystematicTemplate], raw_information: Array, projected: Array, dof: int
) -> tuple[list[SystematicTemplate], Array]:
    """Return the templates that the data can distinguish from a change in the parameters.

    `raw_information` (template,) is the χ² of each for independent points and a fixed model.
    `projected` has the row t of each, whose first `dof` elements belong to the data. Tilts get a
    new pivot, so the second result (selected, template) gives each selected template as a linear
    combination of the `templates`.
    """
    templates, combinations = list(templates), np.eye(len(templates))
    is_prior = [template.kind == PRIOR for template in templates]
    min_fractions = np.where(is_prior, _MIN_PRIOR_PRECISION, _MIN_NORM_FRACTION**2)
    min_information = min_fractions * raw_information

    # Pivot each tilt j about the scale at which it is uncorrelated with its points' amplitude i.
    amplitude_indices = {t.points: i for i, t in enumerate(templates) if t.kind == AMPLITUDE}
    for j, template in enumerate(templates):
        i = amplitude_indices.get(template.points) if template.kind == TILT else None
        if i is not None and projected[i] @ projected[i] > min_information[i]:
            pivot = projected[j] @ projected[i] / (projected[i] @ projected[i])
            templates[j] = replace(template, pattern=template.pattern - pivot)
            combinations[j, i] = -pivot

    squares = (combinations @ projected) ** 2
    information, prior_information = squares.sum(axis=1), squares[:, dof:].sum(axis=1)
    is_from_data = prior_information < _MAX_PRIOR_FRACTION * information
    selected = np.flatnonzero((information > min_information) & is_from_data)
    return [templates[index] for index in selected], combinations[selected]


def _simulate_significance(
    whitener: Array, projected: Array, observed_z: Array, simulations: Simulations
) -> tuple[Array, Array]:
    """Return the p̃ of each template, and the largest |z| of each simulation.

    p̃ is the fraction of simulations whose |z| is at least `observed_z` (template,). `projected`
    has one row t for each template. The priors are always resampled, since z is standard normal
    only if they scatter about the true parameters.
    """
    filters = projected / np.linalg.norm(projected, axis=1, keepdims=True)
    data_filters, prior_filters = np.hsplit(filters, [len(whitener)])
    prior_factor = np.linalg.qr(prior_filters.T, mode="r").T.astype(np.float32)
    thresholds = observed_z.astype(np.float32)[:, None]

    def summarize_block(z: Array, block: int) -> Array:
        """Return the exceedance count of each template, then each simulation's largest |z|."""
        rng = simulations.make_generator(RandomStream.DIAGNOSIS, block)
        z += prior_factor @ rng.standard_normal((prior_factor.shape[1], z.shape[1]), np.float32)
        np.abs(z, out=z)
        return np.concatenate([np.count_nonzero(z >= thresholds, axis=1), z.max(axis=0)])

    resampled = replace(simulations, has_auxiliary_noise=True)
    summaries = resampled.map_filtered(data_filters @ whitener, summarize_block)
    counts, max_z = zip(*(np.split(summary, [len(filters)]) for summary in summaries), strict=True)
    return np.sum(counts, axis=0) / simulations.count, np.concatenate(max_z)
