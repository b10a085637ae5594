"""Read a chain as distinct weighted samples, whichever sampler wrote it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError
from ..likelihoods.module_options import is_option_enabled
from ..stats.samples import compute_ess
from ..stats.settings import AccuracySettings
from .convergence import MarkovRun, assess_convergence, count_walkers, remove_burn_in
from .header import Header, find_theory_columns, list_sampled_names
from .nested_runs import describe_incomplete_run, find_last_update
from .parameter_names import rename_parameters
from .paths import find_chain_files
from .table import read_header, read_table
from .weights import ColumnsByName, read_weights

MAX_PARAMETERS = 300
_MIN_LOG_POSTERIOR = -1e10
"""Replaces a ln posterior of −∞ at the start of a Markov chain, so that its variance is finite."""
_DERIVED_COLUMN = re.compile(r"--(sigma_?8|s_?8|omega_m)$")
"""The derived parameters that are read. All others are skipped to save memory."""


@dataclass(frozen=True, eq=False)
class Chain:
    """The samples with nonzero weight, after burn-in and with repeated samples merged.

    Attributes
    ----------
    paths, header
        The chain's files, and the header of the first.
    names
        The sampled parameters, as `section--name`.
    parameters : (n_samples, n_parameters)
    weights : (n_samples,)
        They sum to one.
    columns
        The stored `post`, `like` and `prior` and a few derived parameters, each (n_samples,).
    origin : (n_samples, 2)
        The index in `paths` of each sample's file, and its row in that file.
    ess
        The effective sample size (Σw)²/Σw² of the rows as read, before burn-in is removed.
    autocorrelation_ess
        The effective sample size that also allows for burn-in and autocorrelation.
    settings
        The thresholds by which the chain is assessed.
    burn_in_count
        The number of rows that were removed as burn-in.
    convergence_failure
        Why the samples do not represent the posterior, or "" if they do.
    constants
        The values of the parameter columns that do not vary. They are not in `names`.
    runs
        The parameter series of a Markov chain that has a `rejection_reason`, for
        `reassess_convergence`. Any other chain has none.
    """

    paths: tuple[Path, ...]
    header: Header
    names: tuple[str, ...]
    parameters: Array = field(repr=False)
    weights: Array = field(repr=False)
    columns: dict[str, Array] = field(repr=False)
    origin: Array = field(repr=False)
    ess: float
    autocorrelation_ess: float
    settings: AccuracySettings = field(repr=False)
    burn_in_count: int = 0
    convergence_failure: str = ""
    constants: Mapping[str, float] = field(default_factory=dict)
    runs: tuple[MarkovRun, ...] = field(default=(), repr=False)

    @property
    def label(self) -> str:
        """The chain's paths, for messages."""
        return " ".join(map(str, self.paths))

    @property
    def rejection_reason(self) -> str:
        """Why the chain is unconverged or too short to locate the best fit, or "" if neither."""
        ess = self.autocorrelation_ess
        if not self.convergence_failure and round(ess) < self.settings.min_ess:
            return f"it has only {ess:.0f} independent samples; run it for longer"
        return self.convergence_failure

    @property
    def autocorrelation_variance(self) -> float:
        """The variance that autocorrelation adds to the weighted mean of unit-variance values."""
        return max(1 / self.autocorrelation_ess - 1 / compute_ess(self.weights), 0)

    @property
    def log_posterior(self) -> Array:
        """The stored ln posterior, (n_samples,). It falls back to ln L, and then to the weights."""
        stored = self.columns.get("post", self.columns.get("like"))
        return self.weights if stored is None else np.nan_to_num(stored, nan=-np.inf)

    def find_best_rows(self, count: int) -> Array:
        """Return the indices of the `count` samples with the highest posterior, best first."""
        return np.argsort(-self.log_posterior, kind="stable")[:count]

    def read_theory(self, like_name: str, sample_indices: Array) -> Array:
        """Read the theory vectors saved in the chain's files, as (n_indices, n_points)."""
        columns = find_theory_columns(self.header, like_name)
        theory = np.empty((len(sample_indices), len(columns)))
        file_indices, rows = self.origin[sample_indices].T
        for file_index, path in enumerate(self.paths):
            in_file = file_indices == file_index
            if in_file.any():
                unique_rows, inverse = np.unique(rows[in_file], return_inverse=True)
                values, _ = read_table(path, columns, unique_rows)
                theory[in_file] = values[inverse]
        return theory

    def reassess_convergence(self, transform: Callable[[Array], Array]) -> Chain:
        """Return the chain with its convergence assessed on functions of its parameters.

        `transform` maps (n_rows, n_parameters) to (n_rows, n_quantities).
        """
        runs = []
        for run in self.runs:
            quantities = transform(run.series.reshape(-1, len(self.names)))
            runs.append(replace(run, series=quantities.reshape(*run.series.shape[:2], -1)))
        ess, failure = assess_convergence(runs, self.settings)
        ess = min(ess, compute_ess(self.weights))
        return replace(self, autocorrelation_ess=ess, convergence_failure=failure, runs=())


def read_chain(
    text: str,
    *,
    old_weights: bool = False,
    burn_in: float | None = None,
    varied_names: Collection[str] = (),
    parameter_names: Mapping[str, str] | None = None,
    settings: AccuracySettings = AccuracySettings(),
) -> Chain:
    """Read a chain and assess its convergence.

    Parameters
    ----------
    text
        The chain's files, as for `find_chain_files`. Only a Markov chain may have several.
    old_weights
        For importance output, whether to take the posterior from before the reweighting.
    burn_in
        The fraction of a Markov chain to remove. By default it is estimated.
    varied_names
        Columns of importance output to read as sampled parameters. The importance sampler lists
        the input's parameters among its derived columns if its own pipeline lacks them.
    parameter_names
        The chain's name for each parameter that the pipeline names differently.
    """
    paths = find_chain_files(text)
    original = read_header(paths[0])
    for path in paths[1:]:
        if read_header(path).columns != original.columns:
            raise PPDError(f"{path} has other columns than the chain's first file. Leave it out.")
    header = rename_parameters(original, parameter_names or {})
    names = list_sampled_names(header)
    if header.sampler == "importance":
        copied_names = [name for name in header.columns if name in varied_names]
        names = tuple(dict.fromkeys([*names, *copied_names]))
    if not 0 < len(names) <= MAX_PARAMETERS:
        raise PPDError(f"{paths[0]} samples {len(names)} parameters; 1 to {MAX_PARAMETERS} work.")
    files = [_read_file(path, header, names, old_weights, burn_in, settings) for path in paths]
    if len(files) > 1 and not any(file.runs for file in files):
        raise PPDError(
            f"'{text}' names {len(paths)} weighted chains, whose weights have no common scale. "
            "Name one of them."
        )
    return _combine_files(files)


def _combine_files(files: Sequence[Chain]) -> Chain:
    """Return the chain of all `files`, without zero weights, repeated samples or constants."""
    paths, names = tuple(file.paths[0] for file in files), files[0].names
    if runs := [run for file in files for run in file.runs]:
        ess, failure = assess_convergence(runs, files[0].settings)
    else:
        ess, failure = files[0].ess, files[0].convergence_failure

    origin = np.vstack([file.origin + np.array([index, 0]) for index, file in enumerate(files)])
    parameters = np.vstack([file.parameters for file in files])
    weights = np.concatenate([file.weights for file in files])
    kept = np.flatnonzero(weights)
    is_finite = np.isfinite(parameters[kept]).all(axis=1)
    if not is_finite.all():
        file_index, row = origin[kept[np.argmin(is_finite)]]
        path = paths[file_index]
        raise PPDError(f"Sample {row + 1} of {path} has an infinite or NaN parameter. Remove it.")

    # The first occurrence of a repeated sample takes the weight of all its occurrences.
    _, first, inverse = np.unique(parameters[kept], axis=0, return_index=True, return_inverse=True)
    order = np.argsort(first)
    weights = np.bincount(inverse.ravel(), weights[kept])[order]
    kept = kept[first[order]]

    # The importance sampler writes a constant column for a parameter that its input lacks.
    is_constant = np.all(parameters == parameters[0], axis=0) & (len(kept) > 1)
    varying = np.flatnonzero(~is_constant)
    chain = Chain(
        paths,
        files[0].header,
        tuple(names[index] for index in varying),
        parameters[np.ix_(kept, varying)],
        weights / weights.sum(),
        {name: np.concatenate([f.columns[name] for f in files])[kept] for name in files[0].columns},
        origin[kept],
        ess=sum(file.ess for file in files),
        autocorrelation_ess=min(ess, compute_ess(weights)),
        burn_in_count=sum(file.burn_in_count for file in files),
        convergence_failure=failure,
        constants={names[k]: float(parameters[0, k]) for k in np.flatnonzero(is_constant)},
        settings=files[0].settings,
    )
    if not chain.rejection_reason:
        return chain
    return replace(chain, runs=tuple(replace(run, series=run.series[..., varying]) for run in runs))


def _read_file(
    path: Path,
    header: Header,
    names: tuple[str, ...],
    old_weights: bool,
    burn_in: float | None,
    settings: AccuracySettings,
) -> Chain:
    """Read one file of a chain, and find its last update or its burn-in.

    The result is an input to `_combine_files`: it still has repeated samples, its weights are not
    normalised, and burn-in has zero weight. A Markov chain has one run, which is not yet assessed.

    `header` is that of the first file, and `names` are the sampled parameters. The other arguments
    are those of `read_chain`.
    """
    indices = [
        index
        for index, name in enumerate(header.columns)
        if name in names or "--" not in name or _DERIVED_COLUMN.search(name)
    ]
    values, metadata = read_table(path, indices)
    by_name: ColumnsByName = defaultdict(list)
    for index, column in zip(indices, values.T, strict=True):
        by_name[header.columns[index]].append(column)
    parameters = np.column_stack([by_name[name][0] for name in names])
    weights, original_weights, is_markov = read_weights(path, header.sampler, by_name, old_weights)

    rows = np.arange(len(parameters))
    if not is_markov:
        rows = rows[find_last_update(header.sampler, metadata, parameters, original_weights)]
    parameters, weights, original_weights = parameters[rows], weights[rows], original_weights[rows]
    by_name = {name: [column[rows] for column in copies] for name, copies in by_name.items()}
    columns = _select_other_columns(by_name, header, names, old_weights)
    origin, ess = np.column_stack([np.zeros_like(rows), rows]), compute_ess(weights)
    chain = Chain((path,), header, names, parameters, weights, columns, origin, ess, ess, settings)

    # Convergence is a property of the posterior that was sampled, before any reweighting.
    post = next((by_name[key][0] for key in ("old_post", "post", "like") if key in by_name), None)
    if not is_markov:
        like = by_name["like"][-1] if "like" in by_name else post
        failure = describe_incomplete_run(
            header.sampler, metadata, like, original_weights, settings
        )
        return replace(chain, convergence_failure=failure)

    quantities = parameters if post is None else np.column_stack([parameters, post])
    quantities = np.nan_to_num(quantities, neginf=_MIN_LOG_POSTERIOR)
    walker_count = int(header.metadata.get("walkers", 0)) or count_walkers(parameters)
    series, burn_in_count = remove_burn_in(quantities, walker_count, burn_in, settings)
    chain.weights[:burn_in_count] = 0
    run = MarkovRun(series, compute_ess(chain.weights))
    return replace(chain, burn_in_count=burn_in_count, runs=(run,))


def _select_other_columns(
    by_name: ColumnsByName, header: Header, sampled_names: tuple[str, ...], old_weights: bool
) -> dict[str, Array]:
    """Return the columns that are neither sampled parameters nor weights, each (n_rows,).

    Importance output can have a name twice, for the old posterior and the new one. A derived
    parameter has the new column first, and the sampler's own columns have the old one first. Its
    `like` is always that of the old posterior.
    """
    columns = {}
    for name, copies in by_name.items():
        if name not in sampled_names and "weight" not in name:
            new, old = (copies[0], copies[-1]) if "--" in name else (copies[-1], copies[0])
            columns[name] = old if old_weights else new
    if "old_post" in columns:
        old_post = columns.pop("old_post")
        if old_weights:
            columns["post"] = old_post
        else:
            columns.pop("like", None)
    is_additive = is_option_enabled(header.importance_options, "add_to_likelihood")
    if is_additive and "prior" in by_name and not old_weights:
        # The new `post` is the sum of both pipelines' ln posteriors, each with its own prior.
        columns["prior"] = np.sum(by_name["prior"][-2:], axis=0)
    return columns
