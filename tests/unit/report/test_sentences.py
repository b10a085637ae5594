"""The conclusion of a run, and the descriptions of systematic templates."""

import re

import pytest

from cosmosis_ppd.report.sentences import describe_diagnosis, describe_systematic, summarize_run
from cosmosis_ppd.results.result import LikelihoodRoles
from example_results import make_diagnosis, make_result, make_run, make_subset


def test_the_conclusion_starts_with_the_failures_and_ends_with_the_gate():
    tests = {"a": make_result(), "b": make_result(0.001), "c": make_result()}
    assert summarize_run(make_run(tests, gate=("a", "b"))) == [
        "The test b fails.",
        "2 of 3 tests pass: a and c.",
        "The gate to unblinding is closed.",
    ]


def test_the_conclusion_names_the_failing_likelihood_and_the_most_significant_template():
    joint = make_result(
        0.001,
        likelihoods=LikelihoodRoles(given=("2pt", "bao"), replicated=("2pt", "bao"), as_prior=()),
        subsets={"2pt": make_subset(0.5), "bao": make_subset(0.001)},
        diagnosis=(make_diagnosis(0.001, shape="offset", points="bao"),),
    )
    other = make_result(diagnosis=(make_diagnosis(0.005),))
    assert summarize_run(make_run({"other": other, "joint": joint}))[2:4] == [
        "In joint, the failure is in the likelihood bao.",
        "The most significant systematic, found in joint, is a constant offset in bao.",
    ]


@pytest.mark.parametrize(
    ("kind", "amplitude", "error", "expected"),
    [
        ("amplitude", -0.0723, 0.0431, "an amplitude of bao that is 7.2 ± 4.3% too low"),
        ("tilt", 0.314, 0.12, "a tilt with scale in bao, of 31 ± 12% per e-fold"),
        ("offset", 6.1e-7, 2e-7, "a constant offset of (6.1 ± 2.0)e-7 in bao"),
        ("Dust", 1.3, 0.25, "1.30 ± 0.25 times the template 'Dust', in bao"),
    ],
)
def test_an_amplitude_is_rounded_to_its_error_and_hidden_by_blinding(
    kind, amplitude, error, expected
):
    entry = make_diagnosis(shape=kind, points="bao", size=amplitude, size_error=error)
    assert describe_systematic(entry) == expected
    assert not re.search(r"\d|low|high", describe_systematic(entry.apply_blinding()))


def test_the_conclusion_names_a_failing_probe_of_a_test_that_passes():
    subsets = {"xip": make_subset(0.5, probe="xip"), "gammat": make_subset(0.002, probe="gammat")}
    subsets["xip_1_1"] = make_subset(0.002, probe="xip", bins=(1, 1))
    test = make_result(subsets=subsets, diagnosis=(make_diagnosis(0.3),))
    assert summarize_run(make_run({"full": test})) == [
        "The test full passes.",
        "Although the whole test does not fail, γₜ in full (p̃ = 0.0020) fails.",
        "None of the systematic templates that were fitted explains the failure.",
    ]


def test_a_single_template_is_described_in_the_singular():
    text = describe_diagnosis(make_result(diagnosis=(make_diagnosis(0.3),)), 0.01)
    assert text == "The one systematic template is not significant: p̃ = 0.300."
