"""The labels of a supernova sample and of BAO measurements."""

from dataclasses import replace

import numpy as np

from cosmosis_ppd.likelihoods.points import REDSHIFT, Points

_SUPERNOVAE = Points.make_unlabelled(6).replace_scales([0.02, 0.05, 0.2, 0.4, 0.6, 0.9], REDSHIFT)
_BAO = Points.make_unlabelled(5, np.array(["dv", "dm", "dh", "dm", "dh"]))
REDSHIFT_POINTS = Points.concatenate_points(
    {
        "sn": replace(_SUPERNOVAE, is_magnitude=np.ones(6, bool)),
        "bao": replace(
            _BAO.replace_scales([0.3, 0.5, 0.5, 2.3, 2.3], REDSHIFT),
            tracers=np.array(["bgs", "lrg", "lrg", "lya", "lya"]),
        ),
    }
)
"""Six supernovae, followed by five distances from three tracers."""
