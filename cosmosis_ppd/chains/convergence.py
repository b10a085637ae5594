"""Burn-in, autocorrelation and convergence of Markov chains.

A `series` has the shape (n_steps, n_walkers, n_quantities). Its quantities are usually the
parameters and the ln posterior. A sampler that is not an ensemble has one walker.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..stats.settings import AccuracySettings

_MIN_STEPS = 4
"""A shorter run has no measurable burn-in or autocorrelation."""
_MIN_DRIFT_WALKERS = 4
"""Fewer walkers give no usable standard error on the drift of an ensemble."""


@dataclass(frozen=True)
class MarkovRun:
    """One file of a Markov chain after burn-in: its series, and (Σw)²/Σw² of its rows."""

    series: Array
    ess: float


def count_walkers(
    parameters: Array, max_walkers: int = 4096, max_rows: int = 50_000, max_ratio: float = 0.8
) -> int:
    """Return the number of walkers in a file that interleaves them and does not state it.

    A row of `parameters`, (n_rows, n_parameters), is closest to the same walker's previous step. So
    the result is the lag with the least mean squared distance between standardised rows, measured
    on up to `max_rows` of the second half. It is 1 unless that distance is under `max_ratio` times
    the median over all lags.
    """
    recent = parameters[len(parameters) // 2 :][-max_rows:]
    recent = recent[:, np.ptp(recent, axis=0) > 0]
    lags = np.arange(1, min(max_walkers, len(recent) // _MIN_STEPS) + 1)
    if not recent.size or not lags.size:
        return 1
    standardised = (recent - recent.mean(axis=0)) / recent.std(axis=0)
    power = np.abs(np.fft.rfft(standardised, 2 * len(recent), axis=0)) ** 2
    distances = 1 - np.fft.irfft(power.mean(axis=1))[lags] / (len(recent) - lags)
    has_minimum = distances.min() < max_ratio * np.median(distances)
    # In a slow chain, multiples of the true lag are nearly as close, so the first one is taken.
    is_near_minimum = distances <= distances.min() + (1 - max_ratio) * np.ptp(distances)
    return int(lags[np.argmax(is_near_minimum)]) if has_minimum else 1


def remove_burn_in(
    rows: Array, walker_count: int, fraction: float | None, settings: AccuracySettings
) -> tuple[Array, int]:
    """Return the series after burn-in, and the number of rows that were removed.

    `rows` is (n_rows, n_quantities), with the walkers interleaved. An incomplete last step is left
    out. The `fraction` to remove is estimated if it is None.
    """
    step_count = len(rows) // walker_count
    series = rows[: step_count * walker_count].reshape(step_count, walker_count, rows.shape[1])
    if step_count < _MIN_STEPS:
        return series, 0
    start = _estimate_burn_in(series, settings) if fraction is None else int(fraction * step_count)
    return series[start:], start * walker_count


def assess_convergence(runs: Sequence[MarkovRun], settings: AccuracySettings) -> tuple[float, str]:
    """Return the effective sample size of `runs`, and why they have not converged, or "".

    Each run contributes its `ess` divided by its autocorrelation time. The total is at least 1.
    """
    runs = [run for run in runs if len(run.series) >= _MIN_STEPS]
    ess = max(sum(run.ess / _estimate_autocorrelation_time(run.series) for run in runs), 1)
    if _has_large_rhat([run.series for run in runs], settings):
        return ess, "its separate runs disagree, so it has not converged; run it for longer"
    if not all(_is_stationary(run.series, settings) for run in runs):
        return ess, "it is not stationary, as its walkers or two halves disagree; run it for longer"
    return ess, ""


def _estimate_burn_in(series: Array, settings: AccuracySettings) -> int:
    """Return the number of steps to remove, by the marginal standard error rule (White 1997).

    The candidates are 0%, 1%, ..., 70% of the steps. Each quantity takes the first candidate that
    leaves the squared error of its mean within `burn_in_tolerance` of the smallest. The latest of
    those is multiplied by `burn_in_factor`, up to the last candidate.
    """
    means = series.mean(axis=1)
    starts = np.unique((np.linspace(0, 0.7, 71) * len(means)).astype(int))
    errors = np.array([means[start:].var(axis=0) / (len(means) - start) for start in starts])
    is_near_smallest = errors <= settings.burn_in_tolerance * errors.min(axis=0)
    latest_start = starts[np.argmax(is_near_smallest, axis=0)].max()
    return int(min(settings.burn_in_factor * latest_start, starts[-1]))


def _has_large_rhat(groups: Sequence[Array], settings: AccuracySettings) -> bool:
    """Return whether groups of samples differ too much to come from one distribution.

    Each group is (..., n_quantities), and their lengths may differ. For each quantity, the variance
    between the groups' means over the mean variance within them is R̂² − 1 for long chains (Gelman &
    Rubin 1992).
    """
    if len(groups) < 2:
        return False
    groups = [group.reshape(-1, group.shape[-1]) for group in groups]
    between = np.var([group.mean(axis=0) for group in groups], axis=0, ddof=1)
    within = np.mean([group.var(axis=0) for group in groups], axis=0)
    return bool(np.any(between > settings.max_between_chain_variance * within))


def _is_stationary(series: Array, settings: AccuracySettings) -> bool:
    """Return whether the walkers agree with each other, and the first half with the second.

    An ensemble must also show no drift: a shift of the mean between the halves that is both large
    and significant, given the scatter between the shifts of its walkers.
    """
    walkers, halves = list(series.transpose(1, 0, 2)), np.array_split(series, 2)
    if _has_large_rhat(walkers, settings) or _has_large_rhat(halves, settings):
        return False
    if len(walkers) < _MIN_DRIFT_WALKERS:
        return True
    shifts = halves[1].mean(axis=0) - halves[0].mean(axis=0)
    drift = np.abs(shifts.mean(axis=0))
    drift_error = shifts.std(axis=0, ddof=1) / np.sqrt(len(walkers))
    is_large = drift > settings.max_drift * series.std(axis=(0, 1))
    return not np.any(is_large & (drift > settings.max_drift_errors * drift_error))


def _estimate_autocorrelation_time(series: Array) -> float:
    """Return the longest integrated autocorrelation time of any quantity, in steps.

    Autocovariances are taken about the mean of all walkers. About each walker's own mean, they
    would miss the correlation that outlasts a short chain. The sum over lags ends before the first
    pair of consecutive lags with a negative total (Geyer's initial positive sequence).
    """
    step_count = len(series)
    varying = series[..., np.ptp(series, axis=(0, 1)) > 0]
    if not varying.size:
        return float(step_count)
    times = []
    for values in varying.transpose(2, 1, 0):
        power = np.abs(np.fft.rfft(values - values.mean(), 2 * step_count)) ** 2
        covariance = np.fft.irfft(power.mean(axis=0))[: step_count - step_count % 2]
        pair_sums = covariance.reshape(-1, 2).sum(axis=1) / covariance[0]
        times.append(2 * pair_sums[np.cumprod(pair_sums > 0, dtype=bool)].sum() - 1)
    return float(max(*times, 1))
