"""The discovery of likelihoods in DataBlocks."""

import numpy as np
import pytest
from cosmosis.datablock import DataBlock

from cosmosis_ppd import PPDError
from cosmosis_ppd.likelihoods.discovery import discover_likelihoods
from cosmosis_ppd.stats.settings import AccuracySettings


def make_block(**data_by_name):
    """Return a block of likelihoods with these data, zero theory and unit covariance."""
    block = DataBlock()
    for name, values in data_by_name.items():
        data = np.array(values, float)
        for key, value in {
            "theory": 0 * data,
            "data": data,
            "covariance": np.eye(len(data)),
        }.items():
            block["data_vector", f"{name}_{key}"] = value
        block["likelihoods", f"{name}_like"] = -data @ data / 2
    return block


def discover_in_block(block, like_names=()):
    return discover_likelihoods([block], like_names, (), "", lambda _: {}, {}, AccuracySettings())


def test_likelihoods_are_ordered_with_2pt_first_and_then_by_length():
    block = make_block(bao=[1, 2], sn=[3, 4, 5], **{"2pt": [6]})
    block["likelihoods", "planck_like"] = -1.0
    discovered = discover_in_block(block)
    assert [entries.like_name for entries in discovered.entries] == ["2pt", "sn", "bao"]
    ((name, reason),) = discovered.unreadable_reasons.items()
    assert name == "planck" and "writes no theory vector" in reason and "planck_data" in reason


def test_likelihoods_that_share_data_are_refused_unless_like_name_omits_one():
    block = make_block(bao=[1, 2], rsd=[2, 3, 4])
    with pytest.raises(PPDError, match="'rsd' and 'bao' share data points"):
        discover_in_block(block)
    assert list(discover_in_block(block, ["bao"]).unreadable_reasons) == ["rsd"]
