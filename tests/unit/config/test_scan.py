"""The splits that `scan = T` generates."""

import numpy as np

from cosmosis_ppd.config.scan import list_scan_splits
from cosmosis_ppd.config.selection import select_points
from cosmosis_ppd.demo import survey as mock
from redshift_points import REDSHIFT_POINTS

POINTS = mock.make_points(bins=3, angles=5)  # at 10, 22, 50, 112 and 250 arcmin


def test_the_scan_splits_by_probe_bin_and_scale():
    splits = list_scan_splits(POINTS, np.ones(120, bool))
    assert len(splits) == 4 + 3 + 3 + 2
    assert np.array_equal(
        splits["scan_lens_bin_2"], select_points("gammat(2,*) wtheta(2,2)", POINTS)
    )
    assert np.array_equal(
        splits["scan_source_bin_1"], select_points("xip(1) xim(1) gammat(*,1)", POINTS)
    )


def test_the_scan_splits_by_redshift_distance_and_tracer():
    splits = list_scan_splits(REDSHIFT_POINTS, np.ones(11, bool))
    assert {name: np.flatnonzero(mask).tolist() for name, mask in splits.items()} == {
        "scan_sn": [0, 1, 2, 3, 4, 5],
        "scan_bao": [6, 7, 8, 9, 10],
        "scan_sn_low_redshift": [0, 1, 2],
        "scan_sn_high_redshift": [3, 4, 5],
        "scan_dv": [6],
        "scan_dm": [7, 9],
        "scan_dh": [8, 10],
        "scan_lrg": [7, 8],
        "scan_lya": [9, 10],
        "scan_bao_low_redshift": [6, 7, 8],
    }
