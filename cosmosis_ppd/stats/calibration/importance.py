"""The calibration of Doux et al. (2021, §3.3.2), which overstates a small p̃."""

import numpy as np

from ...arrays import Array
from ..posterior.base import Posterior
from ..posterior.linear_response import Reweighter
from ..quadratic_forms import PCABasis
from ..samples import Samples
from ..simulations import RandomStream, Simulations
from ..tails import compute_probit
from .p_tilde import Calibration, make_raw_estimates, split_into_batches
from .proportions import estimate_proportion


def calibrate_by_importance(
    posterior: Posterior, simulations: Simulations, chain: Samples, fitted_data: Array
) -> Calibration:
    """Calibrate p by reweighting `chain` to each simulation, with one replica for each sample.

    `fitted_data` (point,) is the data vector that `chain` was fitted to. `posterior` gives the
    observed p.
    """
    basis = PCABasis.fit_to_theory(posterior.split, chain.theory, chain.weights)
    reweighter = Reweighter(posterior.split, basis, chain)

    def compute_block_p(noise: Array, block_index: int) -> Array:
        rng = simulations.make_generator(RandomStream.CALIBRATION, block_index)
        batches = split_into_batches(simulations.fiducial + noise.T)
        p = [reweighter.compute_p_values(b, fitted_data=fitted_data, rng=rng) for b in batches]
        return np.vstack(p)

    simulated_p = np.vstack(simulations.map_noise(compute_block_p)).T.astype(np.float32)
    p, p_tilde, z = make_raw_estimates(posterior.observed), [], []
    for raw, values in zip(p, simulated_p, strict=True):
        low, fraction, high = (np.mean(values <= np.float64(limit)) for limit in raw.get_interval())
        errors = {"observed_p": (high - low) / 2}
        p_tilde.append(estimate_proportion(fraction, errors, simulations.count))
        z.append(compute_probit(values.astype(float)).astype(np.float32))
    return Calibration("importance", p, tuple(p_tilde), simulated_p[0].copy(), np.stack(z))
