"""The null hypothesis, in which each simulation resamples the informative priors.

A Gaussian factor of the prior becomes an auxiliary measurement (equations N1 and N2 of
docs/method.md). It is appended to the given points, so the rest of the analysis needs no change.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize

from ..arrays import Array, Mask
from .auxiliary import AuxiliaryMeasurements
from .diagnosis.templates import PRIOR, SystematicTemplate
from .learning.training import can_train_surrogate, make_training_set
from .noise import Noise
from .posterior.design import Design
from .priors import compute_log_prior
from .problem import EvaluationRequest, PointSelection, TestProblem, TrainingState
from .samples import Samples, WeightedPoints, compute_ess
from .surrogate.model import compute_training_weights

_RIDGE_PENALTY = 0.03
"""The residual per standard deviation that ties a fiducial point's parameters to the samples' mean.
It fixes those that the theory ignores, and leaves a χ² under 0.01 at a distance of 6σ."""
_DIFFERENCE_STEP, _MAX_ITERATIONS = 0.05, 30
"""The finite difference, in standard deviations, and the iterations of the fit of those."""


class ExtendedTest:
    """A test's `problem` and `state`, with the auxiliary measurements after the data points.

    Both are unchanged without priors, or with too few samples to locate the fiducial point.
    """

    def __init__(self, problem: TestProblem, state: TrainingState) -> None:
        self.problem, self.state, self._original = problem, state, problem
        if problem.priors is None or not can_train_surrogate(samples := state.combine_samples()):
            return
        points = _weight_expansion_points(problem, samples)
        self._auxiliary = AuxiliaryMeasurements.extract_from_priors(
            problem.priors, points, problem.trainer, problem.settings
        )
        self.problem = replace(problem, auxiliary=self._auxiliary)
        if len(self._auxiliary):
            self.problem = self._extend_problem(self.problem, self._extend_fiducials(state))
        self.state = state.map_contents(self._extend_samples, self._extend_design)

    def restore_request(self, request: EvaluationRequest) -> EvaluationRequest:
        """Return the request with densities relative to the original priors, as they are cached."""
        if request.design is None:
            return request
        return replace(request, design=self._extend_design(request.design, sign=-1))

    def _extend_design(self, design: Design, sign: int = 1) -> Design:
        """Return the design with its density relative to the priors without their measurements."""
        original = compute_log_prior(self._original.priors or (), design.parameters)
        remaining = compute_log_prior(self._auxiliary.remaining_priors, design.parameters)
        return replace(design, log_density=design.log_density + sign * (original - remaining))

    def _extend_samples(self, samples: Samples) -> Samples:
        """Return the samples with the measurements moved from their priors to their theory."""
        parameters, log_external = samples.known_parameters, samples.log_external_likelihood
        theory = np.hstack([samples.theory, self._auxiliary.compute_theory(parameters)])
        if log_external is not None:
            log_external = self._auxiliary.remove_from_external(log_external, parameters)
        return replace(samples, theory=theory, log_external_likelihood=log_external)

    @property
    def _is_resampled(self) -> bool:
        """Whether the measurements have noise. A prior predictive test draws the parameters."""
        return self._original.resample_priors and self._original.kind.has_fiducial_point

    @property
    def _parameter_names(self) -> tuple[str, ...]:
        """The names of the parameters, or else their indices as text."""
        indices = range(len(self._auxiliary.remaining_priors))
        return self._original.parameter_names or tuple(map(str, indices))

    def _extend_fiducials(self, state: TrainingState) -> Array:
        """Return the main and the other fiducial theory vectors, as (fiducial, extended point)."""
        problem = self._original
        fiducials = np.array([problem.simulations.fiducial, *problem.other_fiducials])
        if self._is_resampled:
            means = self._auxiliary.compute_theory(_locate_fiducials(problem, state, fiducials))
        else:
            means = np.tile(self._auxiliary.data, (len(fiducials), 1))
        return np.hstack([fiducials, means])

    def _extend_problem(self, problem: TestProblem, fiducials: Array) -> TestProblem:
        """Return the problem with every vector and mask extended, around these `fiducials`."""
        auxiliary, names = self._auxiliary, self._parameter_names

        def extend_mask(mask: Mask, value: bool = False) -> Mask:
            return np.append(mask, np.full(len(auxiliary), value))

        def extend_selection(selection: PointSelection) -> PointSelection:
            return replace(selection, mask=extend_mask(selection.mask))

        # Tests share the noise of the measurements that have the same key.
        rows = zip(auxiliary.parameter_indices, auxiliary.is_external, strict=True)
        keys = tuple(f"{names[i]} external" if is_external else names[i] for i, is_external in rows)
        points, templates = problem.chain_points, problem.templates
        if points is not None and (log_external := points.log_external_likelihood) is not None:
            log_external = auxiliary.remove_from_external(log_external, points.parameters)
            points = replace(points, log_external_likelihood=log_external)
        if templates is not None and problem.diagnoses_priors:
            templates += self._make_pull_templates()
        return replace(
            problem,
            noise=Noise.combine_independent([problem.noise, Noise(np.eye(len(auxiliary)))]),
            data=np.r_[problem.data, auxiliary.data],
            given=extend_mask(problem.given, True),
            replicated=extend_mask(problem.replicated),
            simulations=replace(
                problem.simulations,
                fiducial=fiducials[0],
                auxiliary_keys=keys,
                has_auxiliary_noise=self._is_resampled,
            ),
            priors=auxiliary.remaining_priors,
            chain_points=points,
            subsets={name: extend_mask(mask) for name, mask in problem.subsets.items()},
            pairs={name: extend_selection(pair) for name, pair in problem.pairs.items()},
            probes={name: extend_mask(mask) for name, mask in problem.probes.items()},
            other_fiducials=tuple(fiducials[1:]),
            drop=problem.drop and extend_selection(problem.drop),
            templates=templates,
        )

    def _make_pull_templates(self) -> tuple[SystematicTemplate, ...]:
        """Return, for each prior, the template of a parameter one unit above the prior's mean."""
        auxiliary, names = self._auxiliary, self._parameter_names
        offset, matrix = len(self._original.data), auxiliary.matrix
        return tuple(
            SystematicTemplate(PRIOR, names[index], np.array([offset + row]), -matrix[row, [index]])
            for row, index in enumerate(auxiliary.parameter_indices)
            if not auxiliary.is_external[row]
        )


def _weight_expansion_points(problem: TestProblem, samples: Samples) -> WeightedPoints:
    """Return the points around which the prior is expanded: those in or near the posterior."""
    points = problem.chain_points
    if points is not None and points.log_external_likelihood is not None:
        return points
    parameters = samples.known_parameters
    chi2 = problem.noise.compute_chi2(problem.data - samples.theory, problem.given)
    weights = compute_training_weights(chi2, parameters.shape[1]) ** 2
    weights /= weights.sum()
    return WeightedPoints(
        parameters, weights, compute_ess(weights), samples.log_external_likelihood
    )


def _locate_fiducials(problem: TestProblem, state: TrainingState, fiducials: Array) -> Array:
    """Return the parameters (fiducial, parameter) of the theory `fiducials` (fiducial, point).

    Unless the problem has them, they are fitted by least squares on a surrogate, starting from the
    training sample whose theory is nearest.
    """
    if problem.fiducial_parameters is not None:
        return problem.fiducial_parameters
    split = problem.make_split().drop_subsets()
    training = make_training_set(problem, split, state, state.combine_samples())
    surrogate = training.fit_surrogate()
    x = surrogate.transform.transform_parameters(training.samples.known_parameters)
    centre, scale = x.mean(axis=0), x.std(axis=0)
    bounds, training_y = (surrogate.bounds - centre) / scale, surrogate.evaluate_smooth(x).T

    def fit_parameters(target_y: Array) -> Array:
        def compute_residuals(points: Array) -> Array:
            y = surrogate.evaluate_smooth(centre + points * scale).T
            return np.hstack([y - target_y, _RIDGE_PENALTY * points])

        def compute_jacobian(point: Array) -> Array:
            steps = _DIFFERENCE_STEP * np.eye(len(point))
            differences = compute_residuals(point + steps) - compute_residuals(point - steps)
            return np.asarray(differences.T / (2 * _DIFFERENCE_STEP))

        nearest = x[np.argmin(np.sum((training_y - target_y) ** 2, axis=1))]
        solution = optimize.least_squares(
            lambda point: compute_residuals(point[None])[0],
            np.clip((nearest - centre) / scale, *bounds),
            compute_jacobian,
            bounds,
            max_nfev=_MAX_ITERATIONS,
        )
        return np.asarray(centre + solution.x * scale)

    solutions = [fit_parameters(y) for y in surrogate.basis.project_theory(fiducials)]
    return surrogate.transform.restore_parameters(np.array(solutions))
