"""The `calibration_chain`: a chain run on noiseless data, which `method = importance` reweights.

That is the calibration of Doux et al. (2021).
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError
from ..likelihoods.data_file import read_data_file
from ..likelihoods.module_options import get_data_file
from ..likelihoods.points import locate_values
from ..stats.samples import Samples
from ..validation.budget import PILOT_SAMPLE_COUNT, count_initial_samples
from ..validation.checks import check_comparison
from ..validation.comparison import StoredLikelihood
from ..validation.inputs import Inputs
from ..validation.resolve import resolve_test
from ..validation.resolved_test import ResolvedTest


def load_calibration_chain(
    test: ResolvedTest, fiducial: Array, inputs: Inputs
) -> tuple[Samples, Array]:
    """Return the samples of a test's calibration chain, and the data vector that it was fitted to.

    That vector is the candidate that best reproduces the chain's stored ln L. The candidates are
    the `fiducial` theory (point,), the test's data, and the data that the chain's header names.
    """
    config = replace(test.config, chain=test.config.calibration_chain, weights="new", burn_in=None)
    noiseless = resolve_test(config, inputs)
    if not np.array_equal(noiseless.given, test.given):
        raise PPDError(
            f"{config.chain} was fitted to other points than the test's chain. Match them."
        )
    count = count_initial_samples(noiseless, inputs.options)
    pilot = noiseless.source.submit_samples(min(PILOT_SAMPLE_COUNT, count), noiseless.name)()
    matches: list[tuple[float, Array]] = []
    header_data = _read_header_data(noiseless, inputs.options.data_file)
    for candidate in (fiducial, noiseless.data, header_data):
        data = noiseless.likelihoods.data.copy()
        data[noiseless.used] = candidate
        comparison = StoredLikelihood(noiseless, pilot, data).compare_selection(noiseless.selection)
        with suppress(PPDError):
            check_comparison(comparison)
            matches.append((comparison.residual_std, candidate))
    if not matches:
        raise PPDError(
            f"{config.chain} was fitted neither to the theory at the fiducial point nor to a data "
            "file that exists. Run it on that theory, or restore the data file in its header."
        )
    _, fitted_data = min(matches, key=lambda match: match[0])
    samples = noiseless.source.submit_samples(count, noiseless.name)()
    return samples.select_points(noiseless.used), fitted_data


def _read_header_data(test: ResolvedTest, data_file: str) -> Array:
    """Return the data at a test's points, from the files that the header of its chain names.

    The points are located by their values in the pipeline's data file, or else in `data_file`. A
    likelihood keeps the run's data if either file can't be read, or if they differ in length.
    """
    data = test.likelihoods.data.copy()
    for name, member in test.selection.fitted_members.items():
        mask = test.used & (test.likelihoods.points.likelihood == name)
        path = get_data_file(test.pipeline.module_options[name]) if test.pipeline else data_file
        with suppress(PPDError):
            run_data = read_data_file(path)[1]
            header_data = read_data_file(get_data_file(member.options))[1]
            indices = locate_values(data[mask], run_data)
            if len(run_data) == len(header_data) and indices is not None:
                data[mask] = header_data[indices]
    return data[test.used]
