"""A chain's stored ln L, compared with the one that the pipeline gives for a selection.

The residual is the stored ln L minus the recomputed one, at each sample. It is constant if the
chain was fitted to exactly that selection with this pipeline. docs/inputs.md states what follows
if it is not.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError
from ..likelihoods.block import DATA_VECTOR_SECTION
from ..pipeline.cache import list_likelihood_names
from ..stats.priors import compute_log_prior
from ..stats.samples import Samples, compute_ess, compute_log_weights, normalise_log_weights
from .resolved_test import ResolvedTest
from .selection import CandidateSelection, LikelihoodSelection

_MIN_WEIGHT = 1e-12
"""Samples with a smaller normalised weight are ignored, so their ln L may even be infinite."""


@dataclass(frozen=True, eq=False)
class LogLikelihoodComparison:
    """The residual of one selection, at some samples of a chain.

    The recomputed ln L is −`chi2`/2 plus the sum of the `external_columns`.

    Attributes
    ----------
    test, samples
        The test, which gives the chain and the tolerances, and the samples of that chain.
    selection
        The points and the noise that give `chi2`.
    external_columns
        The pipeline's other terms of ln L that are included, as `section--name`.
    chi2, residual : (sample,)
        The χ² of the selection, and the stored ln L minus the recomputed one. The residual excludes
        the normalisation of the likelihoods.
    stored_index
        Which of the alternatives of `_list_stored_values` is the stored ln L.
    """

    test: ResolvedTest
    samples: Samples
    selection: CandidateSelection
    external_columns: tuple[str, ...]
    chi2: Array
    residual: Array
    stored_index: int

    def read_stored_values(self, rows: Array) -> Array:
        """Return the ln L that the chain stores at any `rows`, with the shape (row,)."""
        return _list_stored_values(self.test, rows)[self.stored_index]

    def compute_mean(self, values: Array) -> float:
        """Return the posterior mean of `values`, which has the shape (sample,)."""
        return float(self.samples.weights @ np.where(self.samples.weights > _MIN_WEIGHT, values, 0))

    @property
    def offset(self) -> float:
        """The mean residual, or zero if the chain's columns leave its constant unknown."""
        columns = self.test.chain.columns
        has_constant = "prior" in columns or columns.keys() >= {"like", "post"}
        return self.compute_mean(self.residual) if has_constant else 0.0

    @property
    def residual_std(self) -> float:
        """The residual's standard deviation, or infinity if it is not finite at every sample."""
        with np.errstate(invalid="ignore"):
            variance = self.compute_mean((self.residual - self.compute_mean(self.residual)) ** 2)
        return float(np.sqrt(variance)) if np.isfinite(variance) else np.inf

    @property
    def has_residual(self) -> bool:
        """Whether the residual's standard deviation exceeds `residual_tolerance`."""
        return self.residual_std > self.test.settings.residual_tolerance

    @property
    def reweighted_ess(self) -> float:
        """The effective sample size after reweighting the samples to the recomputed ln L."""
        weights = self.samples.weights
        residual = np.where(weights > _MIN_WEIGHT, self.residual, np.inf)
        return compute_ess(normalise_log_weights(compute_log_weights(weights) - residual))

    @property
    def is_varying(self) -> bool:
        """Whether the residual's standard deviation rules out an exact match."""
        return self.residual_std >= self.test.settings.exact_match_tolerance

    @property
    def is_exact(self) -> bool:
        """Whether the residual neither varies nor has an offset."""
        has_offset = abs(self.offset) >= self.test.settings.exact_match_tolerance
        return not (self.is_varying or has_offset)

    @property
    def mismatch(self) -> int:
        """0 for an exact match, 1 for a constant offset, and 2 for a residual that varies."""
        return self.is_varying + (not self.is_exact)

    @property
    def external_names(self) -> list[str]:
        """The names of the likelihoods among the `external_columns`."""
        return list_likelihood_names(self.external_columns)

    def compute_curvature(self) -> float:
        """Return tr A, for a residual f with the Hessian −A in the chain's whitened parameters z.

        By Stein's lemma, Cov(f, |z|²) = E[∇²f] for standard normal z.
        """
        chain, rows = self.test.chain, self.samples.rows
        centred = chain.parameters - chain.weights @ chain.parameters
        centred /= np.maximum(np.sqrt(chain.weights @ centred**2), np.finfo(float).tiny)
        precision = np.linalg.pinv(centred.T * chain.weights @ centred, hermitian=True)
        z_squared = np.sum(centred[rows] @ precision * centred[rows], axis=1)
        return -self.compute_mean(self.residual * (z_squared - self.compute_mean(z_squared)))

    def is_linear(self) -> bool:
        """Return whether the residual is linear in the parameters, to within `residual_tolerance`.

        Such a residual has no peak, so it is not a likelihood. The weighted least-squares fit
        counts only if it has over twice as many samples as coefficients.
        """
        chain, weights = self.test.chain, self.samples.weights
        centred = chain.parameters[self.samples.rows] - chain.weights @ chain.parameters
        design = np.column_stack([np.ones(len(centred)), centred / np.abs(centred).max(axis=0)])
        root_weights, values = np.sqrt(weights), np.where(weights > _MIN_WEIGHT, self.residual, 0)
        slopes = np.linalg.lstsq(design * root_weights[:, None], values * root_weights)[0]
        variance = self.compute_mean((values - design @ slopes) ** 2)
        return len(design) > 2 * len(slopes) and variance < self.test.settings.residual_tolerance**2


class StoredLikelihood:
    """The ln L that a test's chain stores at some samples, to be compared with selections.

    Parameters
    ----------
    test
        The test, which gives the chain and the likelihoods.
    samples
        Some of the chain's samples, with their theory at all points.
    data : (point,), optional
        The data that the chain was fitted to, if they are not those of the likelihoods.
    """

    def __init__(self, test: ResolvedTest, samples: Samples, data: Array | None = None) -> None:
        self._test, self._samples = test, samples
        self._data_minus_theory = (test.likelihoods.data if data is None else data) - samples.theory
        self._chi2: dict[LikelihoodSelection, Array] = {}
        self._stored_values = _list_stored_values(test, samples.rows)

    def compare_selection(self, selection: CandidateSelection) -> LogLikelihoodComparison:
        """Return the comparison for `selection`, finding which other terms the stored ln L has.

        They are the pipeline's terms that make the residual constant, or else those in the header.
        """
        residual = self._stored_values[0] + self._compute_chi2(selection) / 2
        # A `NAME_norm` varies only with some points, which the chain may have lacked.
        norms = [f"{DATA_VECTOR_SECTION}--{name}_norm" for name in selection.fitted_members]
        norms = [name for name in norms if name in self._samples.columns]
        comparisons = []
        for columns in self._list_external_columns(selection, residual):
            pair = (self.subtract_terms(selection, (*columns, *extra)) for extra in (norms, []))
            comparisons.append(min(pair, key=lambda comparison: comparison.residual_std))
        return min(comparisons, key=lambda comparison: comparison.mismatch)

    def subtract_terms(
        self, selection: CandidateSelection, columns: tuple[str, ...]
    ) -> LogLikelihoodComparison:
        """Return the comparison for `selection`, with the pipeline's outputs `columns` in ln L.

        If the stored ln L is ambiguous, the alternative whose residual varies least is taken.
        """
        test, samples, chi2 = self._test, self._samples, self._compute_chi2(selection)
        normalisation = sum(member.normalisation for member in selection.fitted_members.values())
        comparisons = []
        for index, stored in enumerate(self._stored_values):
            with np.errstate(invalid="ignore"):
                residual = stored + chi2 / 2 - sum(samples.columns[name] for name in columns)
            # Versions of CosmoSIS differ in whether ln L includes the normalisation.
            typical = residual[np.argmax(samples.weights)]
            if abs(typical - normalisation) < abs(typical):
                residual -= normalisation
            comparisons.append(
                LogLikelihoodComparison(test, samples, selection, columns, chi2, residual, index)
            )
        return min(comparisons, key=lambda comparison: comparison.residual_std)

    def _compute_chi2(self, selection: CandidateSelection) -> Array:
        """Return the χ² of `selection` with the shape (sample,). That of each member is cached."""
        differences = selection.likelihoods.split_by_likelihood(self._data_minus_theory)
        for member, difference in zip(selection.members, differences, strict=True):
            if member not in self._chi2:
                self._chi2[member] = member.noise.compute_chi2(difference, member.points)
        return np.asarray(np.sum([self._chi2[member] for member in selection.members], axis=0))

    def _list_external_columns(
        self, selection: CandidateSelection, residual: Array
    ) -> list[tuple[str, ...]]:
        """Return the sets of other likelihoods that could be in the stored ln L, by preference.

        They are those in the header, then none, then all, and last those whose slope does not round
        to zero in a linear regression of `residual`, which has the shape (sample,).
        """
        columns = self._samples.columns
        selected = selection.fitted_members or selection.likelihoods.names
        excluded = [f"likelihoods--{name}_like" for name in selected]
        others = [n for n in columns if n.startswith("likelihoods--") and n not in excluded]
        declared = [f"likelihoods--{name}_like" for name in self._test.declared_external_names]
        choices = [[name for name in others if name in declared], [], others]
        design = np.column_stack([np.ones(len(residual)), *(columns[name] for name in others)])
        if others and (finite := np.isfinite(design).all(axis=1) & np.isfinite(residual)).any():
            slopes = np.linalg.lstsq(design[finite], residual[finite])[0][1:]
            choices.append([n for n, slope in zip(others, slopes, strict=True) if round(slope)])
        return list(dict.fromkeys(map(tuple, choices)))


def _list_stored_values(test: ResolvedTest, rows: Array) -> list[Array]:
    """Return the alternatives for the stored ln L at `rows` of a test's chain, each as (row,).

    There are two if the chain has a `like` or a `post` column alone. That may be ln L, which old
    files store under `post`, or it may include the ln prior.
    """
    columns = {name: values[rows] for name, values in test.chain.columns.items()}
    if columns.keys() >= {"post", "prior"}:
        with np.errstate(invalid="ignore"):
            return [columns["post"] - columns["prior"]]
    stored = [columns[name] for name in ("like", "post") if name in columns]
    if not stored:
        raise PPDError(
            f"{test.chain.label} has no like or post column, so nothing shows what it was fitted "
            "to. Restore one of them."
        )
    if len(stored) > 1 or "prior" in columns or test.priors is None:
        return stored[:1]
    priors = test.priors[: len(test.chain.names)]
    return [stored[0], stored[0] - compute_log_prior(priors, test.chain.parameters[rows])]
