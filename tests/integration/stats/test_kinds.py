"""Prior predictive tests: no point is given, and another experiment's chain is the prior."""

import re

import numpy as np
import pytest
from scipy import special, stats

from array_tests import analyse_arrays
from cosmosis_ppd import Prior, Samples
from joint import TWO_POINT, JointSurvey
from survey import whiten_residuals


def run_prediction(data, predict, x, priors, **options):
    """Return the result of a test whose prior has the samples `x` (sample, parameter)."""
    given = np.zeros(len(data), bool)
    samples = Samples(predict(x), np.ones(len(x)), x)
    return analyse_arrays(data, given, ~given, samples, 0 * data, predict, priors=priors, **options)


@pytest.mark.parametrize(("dimension", "width"), [(3, 1), (12, 30)])
def test_direct_measurements_match_their_closed_form(dimension, width):
    # The data have zero mean and the variance 1 + width², and p falls with their norm.
    data = np.full(dimension, np.sqrt((1 + width**2) * stats.chi2.isf(0.01, dimension) / dimension))
    x = np.random.default_rng(0).normal(0, width, (1000, dimension))
    priors = (Prior(-10 * width, 10 * width, 0, width),) * dimension
    result = run_prediction(data, lambda x: x, x, priors, statistics=("chi2", "delta_ppd"))
    p = stats.chi2(dimension).expect(
        lambda t: stats.ncx2.cdf(t / width**2, dimension, data @ data / width**2)
    )
    assert result.method == "surrogate" and result.p == pytest.approx(p, rel=0.05)
    assert abs(result.p_tilde - 0.01) < 3 * result.p_tilde_error < 0.004
    assert abs(result.delta_ppd - 0.01) < 3 * result.delta_ppd_error < 0.005


def test_without_priors_a_verdict_needs_a_sufficient_integrand_ess():
    for dimension, width, verdict in ((3, 1, "pass"), (12, 30, "undecided")):
        data = np.full(
            dimension, np.sqrt((1 + width**2) * stats.chi2.isf(0.3, dimension) / dimension)
        )
        x = np.random.default_rng(0).normal(0, width, (1000, dimension))
        result = run_prediction(data, lambda x: x, x, None)
        assert result.verdict == verdict and abs(result.p_tilde - 0.3) < 3 * result.p_tilde_error


def test_a_subset_with_a_low_integrand_ess_is_undecided():
    # The subset's p is a rare-event integral, and the whole test's proposal is too narrow for it.
    x, subsets = np.random.default_rng(0).normal(0, 30, (1000, 12)), {"part": np.arange(12) < 3}
    data, priors = np.full(12, 60.0), (Prior(-300, 300, 0, 30),) * 12
    part = run_prediction(data, lambda x: x, x, priors, subsets=subsets).subsets["part"]
    expected = stats.chi2.sf(3 * 60**2 / 901, 3)
    assert abs(part.p_tilde - expected) < 3 * part.p_tilde_error and part.verdict == "undecided"


def test_precise_data_on_wide_flat_priors_match_a_grid():
    # Four biases b in (0.8, 3), each measured to about 1% by b² and by b, with five points each.
    def predict(b):
        return np.repeat(np.hstack([8 * b**2, 6 * b]), 5, axis=1)

    rng, grid = np.random.default_rng(1), np.linspace(0.8, 3, 600)
    mocks = predict(rng.uniform(0.8, 3, (6000, 4))) + rng.standard_normal((6000, 40))
    means, levels = mocks.reshape(-1, 2, 4, 5).mean(axis=3), np.arange(0, 60, 0.25)

    def compute_true_p(mock, mean):
        # T is a constant plus a term for each bias, so its distribution is a convolution.
        terms = 5 * ((mean[0, :, None] - 8 * grid**2) ** 2 + (mean[1, :, None] - 6 * grid) ** 2)
        minima = terms.min(axis=1, keepdims=True)
        density = np.ones(1)
        for term in np.round((terms - minima) / 0.25).astype(int):
            counts = np.bincount(term[term < len(levels)], minlength=len(levels))
            density = np.convolve(density, counts / len(grid))[: len(levels)]
        constant = 5 * mock.reshape(8, 5).var(axis=1).sum() + minima.sum()
        return density @ special.chdtrc(40, constant + levels)

    p = np.array(list(map(compute_true_p, mocks, means, strict=True)))
    chosen = np.argsort(p)[300]
    result = run_prediction(
        mocks[chosen], predict, rng.uniform(0.8, 3, (1000, 4)), (Prior(0.8, 3),) * 4
    )
    assert result.p == pytest.approx(p[chosen], rel=0.1)
    error = np.hypot(result.p_tilde_error, np.sqrt(0.05 * 0.95 / 6000))
    assert abs(result.p_tilde - 0.05) < 3 * error < 0.015 and result.verdict == "pass"


class PredictionSurvey(JointSurvey):
    """`cmb.txt` measures x0 to x2, and a parameter of its own. The pipeline also varies x3."""

    mean, width = np.array([0.3, -0.2, 0.1]), 0.4

    def __init__(self, directory):
        super().__init__(directory)
        x = self.rng.normal(np.r_[self.mean, 0], self.width, (3000, 4))
        like = -np.sum((x - np.r_[self.mean, 0]) ** 2, axis=1) / 2 / self.width**2
        names = ["model--x0", "model--x1", "model--x2", "cmb--gain"]
        header = [
            "#" + "\t".join([*names, "prior", "like", "post", "weight"]),
            "#sampler=multinest\n#n_varied=4\n## START_OF_PARAMS_INI",
            "## [pipeline]\n## modules = cmb\n## [cmb]\n## file = cmb.so\n## END_OF_PARAMS_INI",
            "## START_OF_VALUES_INI\n## [model]",
            *(f"## x{k} = -5.0 0.0 5.0" for k in range(3)),
            "## [cmb]\n## gain = -5.0 0.0 5.0\n## END_OF_VALUES_INI",
        ]
        table = np.c_[x, 0 * like, like, like, 0 * like + 1]
        np.savetxt(self.directory / "cmb.txt", table, header="\n".join(header), comments="")

    def compute_expected_p_values(self, data_sets):
        """Return p and p̃ by brute force, with parameters from the chain and the prior of x3."""
        points = self.select_points(data_sets)

        def draw_whitened_theory(count):
            unit = stats.qmc.MultivariateNormalQMC(np.zeros(4), seed=self.rng).random(count)
            x = np.r_[self.mean, 0] + np.r_[[self.width] * 3, 3] * unit
            return whiten_residuals(
                self.compute_theory(x)[:, points], self.select_covariance(points)
            )

        def compute_p(rows, theory):
            squares = np.sum(rows**2, axis=1)[:, None] + np.sum(theory**2, axis=1)
            return special.chdtrc(points.sum(), squares - 2 * rows @ theory.T).mean(axis=1)

        data = whiten_residuals(self.data[None, points], self.select_covariance(points))
        theory = draw_whitened_theory(2048)
        mocks = draw_whitened_theory(8192) + self.rng.standard_normal((8192, points.sum()))
        p_tilde = np.mean(compute_p(mocks, theory) <= compute_p(data, theory))
        return compute_p(data, draw_whitened_theory(2**17))[0], p_tilde


@pytest.mark.slow
def test_a_chain_of_another_experiment_predicts_any_likelihood(tmp_path):
    survey = PredictionSurvey(tmp_path)
    survey.write_exact_chain("2pt.txt", TWO_POINT)
    survey.write_config(
        "[ppd_test_2pt]\nchain = cmb.txt\nreplicate = 2pt\n"
        "[ppd_test_bao]\nchain = cmb.txt\ngiven = none\nreplicate = bao\n"
        "[ppd_test_fit]\nchain = 2pt.txt"
    )
    results = survey.run_tests("ppd.report=T")
    assert results["fiducial"]["chain"] == "2pt.txt"
    for name, data_sets in (("2pt", TWO_POINT), ("bao", "bao")):
        test, (p, p_tilde) = results["tests"][name], survey.compute_expected_p_values(data_sets)
        assert (test["n_given"], test["likelihoods"]["given"]) == (0, [])
        assert "model--x3 from the priors" in test["notes"][0]
        assert test["p"] == pytest.approx(p, rel=0.05)
        assert test["p_tilde"] == pytest.approx(p_tilde, abs=0.03)


def test_a_chain_that_was_fitted_to_the_points_never_predicts_them(tmp_path):
    survey = PredictionSurvey(tmp_path)
    survey.write_exact_chain("2pt.txt", TWO_POINT)
    survey.write_config("[ppd_test_a]\nchain = 2pt.txt\nreplicate = 2pt")
    assert "was fitted to 48" in survey.get_refusal("ppd_test_a.given=none")

    renamed = (survey.directory / "2pt.txt").read_text().replace("data_sets", "sets")
    survey.write_file("2pt.txt", re.sub(r"2pt_like|linear_like|data(?=\.fits)", "fit", renamed))
    assert survey.run_tests()["tests"]["a"]["kind"] == "goodness_of_fit"
    table = np.loadtxt(survey.directory / "2pt.txt")
    table[:, 5:7] += survey.rng.normal(0, 0.3, (len(table), 1))
    header = [
        line for line in (survey.directory / "2pt.txt").read_text().split("\n") if "#" in line
    ]
    np.savetxt(survey.directory / "2pt.txt", table, header="\n".join(header), comments="")
    assert "follows the χ² of 48" in survey.get_refusal()


def test_a_renamed_likelihood_does_not_make_a_joint_chain_independent(tmp_path):
    survey, shear = PredictionSurvey(tmp_path), "xip xim"
    x = survey.sample_posterior(survey.select_points(shear), 600)
    columns = survey.make_columns(x, survey.select_points(shear)) | {"weight": np.ones(600)}
    cmb_like = -survey.rng.chisquare(30, 600) / 2
    columns |= {name: columns[name] + cmb_like for name in ("like", "post")}
    options = f"data_sets = {shear}\n[pipeline]\nmodules = 2pt_like cmb\nlikelihoods = 2pt cmb"
    survey.write_chain("joint.txt", columns, options)
    survey.write_config("[ppd_test_a]\nchain = joint.txt\nreplicate = gammat")
    assert "that of 24 points" in survey.get_refusal("2pt_like.like_name=des")
