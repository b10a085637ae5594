"""The data of the standard library's Gaussian likelihoods that write only their ln L.

The `setup` of each of these modules returns a tuple that holds its data and their covariance, and
CosmoSIS passes that tuple to `execute`. The theory follows from calling `execute` with other data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array


@dataclass(frozen=True)
class SetupData:
    """The data in the tuple that a module's `setup` has returned.

    Attributes
    ----------
    index
        The index of the data in the tuple.
    covariance : (point, point)
        Their covariance.
    redshifts
        The redshifts of the measurements, in the order of the data.
    quantities
        The names of the quantities that are measured at each redshift, in the order of the data.
    """

    index: int
    covariance: Array
    redshifts: ArrayLike
    quantities: Sequence[str]


def _read_6dfgs(values: tuple[Any, ...]) -> SetupData:
    is_bao, distance_name, _, sigma, _, redshift, _ = values
    return SetupData(2, np.array([[sigma**2]]), redshift, [distance_name if is_bao else "fsigma8"])


def _read_boss_dr9(values: tuple[Any, ...]) -> SetupData:
    if not values[0]:
        _, _, sigma, _, redshift, _ = values
        return SetupData(1, np.array([[sigma**2]]), redshift, ["fsigma8"])
    _, _, inverse, redshift, _ = values
    quantities = "hubble", "da", "omega_m_h2", "bsigma8", "fsigma8"
    return SetupData(1, np.linalg.inv(inverse), redshift, quantities)


def _read_boss_dr12(values: tuple[Any, ...]) -> SetupData:
    has_growth, _, covariance, redshifts, _, _ = values
    return SetupData(1, covariance, redshifts, ["dm", "hubble"] + ["fsigma8"] * bool(has_growth))


def _read_wigglez(values: tuple[Any, ...]) -> SetupData:
    redshifts, _, inverse, _, _ = values
    return SetupData(1, np.linalg.inv(inverse), redshifts, ["dv"])


_READERS: dict[str, Callable[[tuple[Any, ...]], SetupData]] = {
    "6dfgs.py": _read_6dfgs,
    "boss_rsd.py": _read_boss_dr9,
    "boss_dr12.py": _read_boss_dr12,
    "wigglez_bao.py": _read_wigglez,
}


def read_setup_data(module: Any) -> SetupData | None:
    """Return the data of a CosmoSIS `module`, or None unless it is a version that is known here."""
    if (read_values := _READERS.get(Path(module.filename).name)) is None:
        return None
    try:
        setup = read_values(module.data)
    except IndexError, KeyError, TypeError, ValueError:
        return None
    point_count = np.size(setup.redshifts) * len(setup.quantities)
    has_data = np.size(module.data[setup.index]) == point_count
    return setup if has_data and np.shape(setup.covariance) == (point_count,) * 2 else None


def recover_vectors(module: Any, block: Any, like_name: str) -> dict[str, Array]:
    """Return the `theory`, `data` and `covariance` of a `module` that has been run on `block`.

    For a Gaussian with the precision P = C⁻¹, a step s in data point i changes ln L by exactly
    −s gᵢ − s² Pᵢᵢ/2, where g = P (data − theory). So one call for each point gives g, and with it
    the theory. The block's own ln L then verifies C, as it does for any other likelihood.
    """
    setup = read_setup_data(module)
    assert setup is not None
    values, covariance, scratch = list(module.data), setup.covariance, block.clone()
    data, steps = np.array(values[setup.index], float), np.sqrt(np.diag(covariance))

    def compute_log_like(shift: Array) -> float:
        values[setup.index] = data + shift.reshape(data.shape)
        module.execute_function(scratch, tuple(values))
        return float(scratch["likelihoods", f"{like_name}_like"])

    log_like, *shifted = map(compute_log_like, [0 * steps, *np.diag(steps)])
    gradient = (log_like - np.array(shifted)) / steps
    gradient -= steps * np.diag(np.linalg.inv(covariance)) / 2
    vector = data.ravel()
    return {"theory": vector - covariance @ gradient, "data": vector, "covariance": covariance}
