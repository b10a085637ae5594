"""Reading the files of a chain as distinct weighted samples."""

import re

import numpy as np
import pytest

from cosmosis_ppd import PPDError
from cosmosis_ppd.chains.chain import read_chain
from sampler_outputs import ALL_POINTS, make_weighted_columns, read_survey_chain
from survey import Survey


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path)


def test_files_of_mpi_ranks_are_joined_and_compared(survey):
    for stem, separation in (("agreeing", 0), ("separated", 3)):
        for rank in (1, 2):
            columns = survey.make_columns(
                survey.sample_posterior(ALL_POINTS, 500) + separation * rank, ALL_POINTS
            )
            survey.write_chain(f"{stem}_{rank}.txt", columns, sampler="metropolis")
    agreeing, separated = (
        read_survey_chain(survey, f"{stem}.txt") for stem in ("agreeing", "separated")
    )
    assert (agreeing.ess, len(agreeing.paths), agreeing.convergence_failure) == (1000, 2, "")
    assert "disagree" in separated.convergence_failure


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("\tweight", "\tw"), "no weight or log_weight"),
        (lambda text: text.replace("polychord", "grid"), "not posterior samples"),
        (
            lambda text: text + "1 2 3\n" + text.splitlines()[-1] + "\n",
            "has 3 values for 8 columns",
        ),
        (lambda text: text + "1 2 3 4 5 6 7 nan\n", "weight that is NaN"),
        (lambda text: text + "nan 2 3 4 5 6 7 1\n", "NaN parameter"),
        (lambda text: text + "1,5 2 3 4 5 6 7 1\n", "not a number"),
        (lambda text: text + "inf 2 3 4 5 6 7 1\n", "infinite or NaN parameter"),
        (lambda text: text + "1 −2 3 4 5 6 7 1\n", "not a number.*'−2'"),
        (lambda text: text[: text.index("## END_OF_PRIORS")], "no samples"),
        (lambda text: text + "#DIV/0! 2 3 4 5 6 7 1\n", "not a number"),
        (lambda text: "", "column names"),
    ],
)
def test_an_invalid_chain_is_refused_with_the_cause(survey, edit, message):
    survey.write_exact_chain("chain.txt", count=20)
    survey.write_file("chain.txt", edit((survey.directory / "chain.txt").read_text()))
    with pytest.raises(PPDError, match=message):
        read_survey_chain(survey)


def test_public_chains_read_to_their_published_values(shared):
    directory = shared / "public_chains"
    rows = re.findall(
        r"^\| `(\S+)` \|.*\| ([\d.]+) \| ([\d.]+) \|$", (directory / "README.md").read_text(), re.M
    )
    assert len(rows) == len(list(directory.glob("*.txt")))
    for name, ess, omega_m in rows:
        chain = read_chain(str(directory / name), burn_in=0)
        assert chain.ess == pytest.approx(float(ess), abs=0.006)
        assert chain.weights @ chain.parameters[:, 0] == pytest.approx(float(omega_m), abs=1e-6)


def test_importance_output_with_constant_and_copied_columns_and_a_failed_sample(survey):
    columns, log_weight = make_weighted_columns(survey, 200)
    columns["model--x1"] = np.full(200, 0.25)
    old_post = np.r_[-np.inf, columns["post"][1:]]
    table = [*list(columns.items())[:4], ("old_log_weight", np.r_[-np.inf, log_weight[1:]])]
    table += [("old_post", old_post), ("log_weight", np.r_[np.nan, np.zeros(199)])]
    survey.write_chain("chain.txt", [*table, ("post", old_post)], sampler="importance")
    path = survey.directory / "chain.txt"
    path.write_text(path.read_text().replace("n_varied=4", "n_varied=2"))
    chain = read_chain(str(path), varied_names=list(columns)[:3])
    assert (chain.names, chain.constants) == (("model--x0", "model--x2"), {"model--x1": 0.25})
    assert chain.weights == pytest.approx(np.exp(log_weight[1:]) / np.exp(log_weight[1:]).sum())


def test_repeated_samples_are_merged_in_order_of_first_occurrence(tmp_path):
    (tmp_path / "chain.txt").write_text("#model--x weight\n5 1\n2 2\n7 0\n5 3\n1 4\n")
    chain = read_chain(str(tmp_path / "chain.txt"))
    assert chain.parameters[:, 0].tolist() == [5, 2, 1]
    assert chain.weights == pytest.approx([0.4, 0.2, 0.4])
    assert chain.origin[:, 1].tolist() == [0, 1, 4]
