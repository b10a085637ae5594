"""Likelihoods that keep their vectors outside the `data_vector` section."""

import numpy as np
import pytest
from cosmosis.datablock import DataBlock

from cosmosis_ppd.likelihoods.adapters import BinnedTheoryAdapter, find_adapters


@pytest.mark.parametrize(("chi2", "expected_names"), [(2.0, ["kids"]), (2.1, [])])
def test_an_adapter_is_accepted_only_if_it_reproduces_the_chi2(chi2, expected_names):
    block = DataBlock()
    block["cuts", "theory"], block["cuts", "data"] = np.zeros(2), np.array([1.0, 2.0])
    block["cuts", "covariance"] = np.diag([1.0, 4.0])
    block["cuts", "inv_covariance"] = np.diag([1.0, 0.25])
    block["data_vector", "kids_chi2"] = chi2
    assert [adapter.name for adapter in find_adapters(block, lambda _: {}, {})] == expected_names


def test_binned_theory_is_concatenated_in_the_order_of_the_upper_triangle():
    block = DataBlock()
    for i in (1, 2, 3):
        for j in range(i, 4):
            block["cosebis", f"bin_{j}_{i}"] = np.array([10.0 * i + j])
    adapter = BinnedTheoryAdapter("kids", "cosebis", np.zeros(6), np.eye(6))
    assert adapter.read_vectors(block, {})["theory"].tolist() == [11, 12, 13, 22, 23, 33]
