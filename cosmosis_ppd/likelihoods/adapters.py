"""Adapters for likelihoods that keep their vectors outside the `data_vector` section.

An adapter copies the vectors to `data_vector/NAME_theory`, `NAME_data` and so on, after which the
likelihood is read like any other.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError
from .block import DATA_VECTOR_SECTION, find_writing_module, is_same_chi2, list_names_with_suffix
from .data_file import read_likelihood
from .module_options import Options, get_data_file, get_text_option
from .setup_data import read_setup_data, recover_vectors

BlockKey = tuple[str, str]
"""The section and the name of an entry in a DataBlock."""
OptionsGetter = Callable[[str], Options]
"""A function that returns the options of a pipeline module, given its ini section."""
Modules = Mapping[str, Any]
"""The CosmoSIS modules of a pipeline after their setup, by ini section."""

_DIMENSIONS = {"theory": 1, "data": 1, "covariance": 2, "inverse_covariance": 2}
"""The number of axes of each array that a likelihood can have."""
_SCALE_CUTS_KEYS = ("theory", "data", "covariance", "inv_covariance")


@dataclass(frozen=True)
class BlockAdapter(ABC):
    """The interface for reading the vectors of the likelihood `name` from a block."""

    name: str

    @property
    @abstractmethod
    def origin(self) -> BlockKey:
        """The key of an entry that is written by the module that selects the data points."""

    @abstractmethod
    def read_vectors(self, block: Any, modules: Modules) -> dict[str, Array]:
        """Return `theory` and `data`, with `covariance`, `inverse_covariance` or both.

        The vectors have the shape (point,), and the matrices (point, point).
        """

    def copy_vectors(self, block: Any, modules: Modules) -> None:
        """Write the vectors to the `data_vector` section under their standard names."""
        for suffix, values in self.read_vectors(block, modules).items():
            block[DATA_VECTOR_SECTION, f"{self.name}_{suffix}"] = values


@dataclass(frozen=True)
class NamedEntriesAdapter(BlockAdapter):
    """An adapter for vectors that are entries of the block. One of the two matrices is enough."""

    theory: BlockKey
    data: BlockKey
    covariance: BlockKey | None = None
    inverse_covariance: BlockKey | None = None

    @property
    def origin(self) -> BlockKey:
        return self.data

    def read_vectors(self, block: Any, modules: Modules) -> dict[str, Array]:
        vectors = {}
        for suffix, dimension_count in _DIMENSIONS.items():
            if (key := getattr(self, suffix)) is None:
                continue
            if not block.has_value(*key):
                raise PPDError(
                    f"The pipeline writes no {'/'.join(key)}, the {suffix} of '{self.name}'. "
                    "Correct that name; CosmoSIS's test sampler saves all entries."
                )
            vectors[suffix] = np.array(block[key], float, ndmin=dimension_count)
        return vectors


@dataclass(frozen=True, eq=False)
class BinnedTheoryAdapter(BlockAdapter):
    """An adapter for the standard library's `simple_like`, which writes no vectors.

    That module compares one whole data set of a file, whose `data` and `covariance` are held here,
    with the entries `bin_j_i` of `theory_section`, for j ≥ i.
    """

    theory_section: str
    data: Array
    covariance: Array

    @property
    def origin(self) -> BlockKey:
        return DATA_VECTOR_SECTION, f"{self.name}_chi2"

    def read_vectors(self, block: Any, modules: Modules) -> dict[str, Array]:
        theory = []
        i = j = 1
        while block.has_value(self.theory_section, f"bin_{j}_{i}"):
            theory.append(block[self.theory_section, f"bin_{j}_{i}"])
            j += 1
            if not block.has_value(self.theory_section, f"bin_{j}_{i}"):
                i = j = i + 1
        return {"theory": np.concatenate(theory), "data": self.data, "covariance": self.covariance}


@dataclass(frozen=True)
class SetupDataAdapter(BlockAdapter):
    """An adapter for the module in `section`, which is one of those in `setup_data.py`."""

    section: str

    @property
    def origin(self) -> BlockKey:
        return "likelihoods", f"{self.name}_like"

    def read_vectors(self, block: Any, modules: Modules) -> dict[str, Array]:
        return recover_vectors(modules[self.section], block, self.name)


def find_adapters(
    block: Any, get_options: OptionsGetter, modules: Modules
) -> Iterator[BlockAdapter]:
    """Yield adapters for the likelihoods that write no theory vector.

    For one that writes a χ², as KiDS's do, an adapter is accepted only if it reproduces that.
    """
    with_theory = set(list_names_with_suffix(block, "_theory"))
    for name in sorted(set(list_names_with_suffix(block, "_like", "likelihoods")) - with_theory):
        section = find_writing_module(block, ("likelihoods", f"{name}_like"))
        if section in modules and read_setup_data(modules[section]):
            yield SetupDataAdapter(name, section)
    for name in sorted(set(list_names_with_suffix(block, "_chi2")) - with_theory):
        for adapter in _generate_candidates(block, name, get_options):
            vectors = adapter.read_vectors(block, modules)
            residual = vectors["data"] - vectors["theory"]
            chi2 = residual @ np.linalg.solve(vectors["covariance"], residual)
            if is_same_chi2(chi2, block[DATA_VECTOR_SECTION, f"{name}_chi2"]):
                yield adapter
                break


def _generate_candidates(
    block: Any, name: str, get_options: OptionsGetter
) -> Iterator[BlockAdapter]:
    """Yield the adapters that could apply to the likelihood `name`."""
    options = get_options(find_writing_module(block, (DATA_VECTOR_SECTION, f"{name}_chi2")))
    if Path(get_text_option(options, "file")).name == "simple_like.py":
        section = get_text_option(options, "theory_section", "cosebis")
        file = read_likelihood(get_data_file(options), name, "COVMAT")
        mask = file.points.select_data_set(get_text_option(options, "data_set", "En").split()[0])
        covariance = file.noise.select_points(mask).covariance
        yield BinnedTheoryAdapter(name, section, file.data[mask], covariance)
    # KCAP's scale_cuts writes to a section of any name, and a later module computes the χ².
    for section in block.sections():
        if all(block.has_value(section, key) for key in _SCALE_CUTS_KEYS):
            yield NamedEntriesAdapter(name, *((section, key) for key in _SCALE_CUTS_KEYS))
