"""The data that a test's figures are drawn from, which `plot_data.json` stores."""

from collections.abc import Mapping

from ..arrays import Array
from .record import Record


class Bands(Record):
    """The data and the quantiles of their replicas, all as (value − best fit)/σ.

    Attributes
    ----------
    name, bin1, bin2, scale, unit : (n_points,)
        Each point's data set, bin pair, scale and the unit of that scale.
    tested : (n_points,) bool
        Whether the test replicates the point.
    data : (n_points,)
        The data.
    bands : (4, n_points)
        The 2.5%, 16%, 84% and 97.5% quantiles of the replicas.
    explained : (n_points,) or None
        The model with the most significant template of the diagnosis. It is 0 at untested points.
    caption
        Sentences that name the best fit, and say which points are means of many.
    """

    name: Array
    bin1: Array
    bin2: Array
    scale: Array
    unit: Array
    tested: Array
    data: Array
    bands: Array
    explained: Array | None = None
    caption: str | None = None


class Histogram(Record):
    """The distribution of the simulations' raw p-values.

    Attributes
    ----------
    edges : (n_bins + 1,)
        The bin edges.
    share : (n_bins,)
        The fraction of the simulations in each bin.
    logarithmic
        Whether the edges are spaced evenly in ln p.
    """

    edges: Array
    share: Array
    logarithmic: bool


class Contours(Record):
    """Posterior samples, weighted with and without the dropped points.

    Attributes
    ----------
    axes : mapping of str to (n_samples,)
        The values of one or two parameters, by name.
    before, after : (n_samples,)
        The normalised weights with all given points, and without the dropped ones.
    """

    axes: Mapping[str, Array]
    before: Array
    after: Array


class Plots(Record):
    """The data of each figure that a test has. `report.figures.plot_NAME` draws the field NAME."""

    bands: Bands | None = None
    calibration: Histogram | None = None
    dropped: Contours | None = None
