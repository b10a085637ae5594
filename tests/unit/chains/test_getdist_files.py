"""Chains from CosmoMC, Cobaya and CosmoSIS's `format = cosmomc`."""

import numpy as np
import pytest
from cosmosis.output.cosmomc_output import CosmoMCOutput
from getdist import MCSamples
from scipy import stats

from cosmosis_ppd import PPDError, Prior
from cosmosis_ppd.chains.chain import read_chain
from cosmosis_ppd.chains.priors import find_chain_priors, read_header_parameters

X = np.random.default_rng(0).standard_normal((600, 2))
WEIGHTS, LOG_POST = np.tile([1.0, 3.0], 300), -np.sum(X**2, axis=1) / 2
COBAYA_YAML = """
likelihood: {gaussian: {external: !!python/object/apply:os.mkdir [EXECUTED]}}
params:
  a: {prior: {min: -9, max: 9}}
  B: {prior: {dist: norm, loc: 1, scale: 2e0}}
  c: {derived: 'lambda a, B: a + B'}
  mnu: {value: 0.06}
sampler: {mcmc: {}}
"""


def write_cosmomc_chain(root):
    ranges = {"a": (-9, 9), "B": (-8, 8), "mnu": (0.06, 0.06)}
    columns, names = np.c_[X, X.sum(axis=1)], ["a", "B", "c*"]
    chain = MCSamples(samples=columns, weights=WEIGHTS, loglikes=-LOG_POST, names=names)
    chain.saveAsText(root)
    with open(f"{root}.ranges", "w") as stream:
        stream.writelines(f"{name} {lower} {upper}\n" for name, (lower, upper) in ranges.items())
    with open(f"{root}.inputparams", "w") as stream:
        stream.write("prior[B] = 1  2\n")


def assert_samples_match(chain):
    assert chain.parameters == pytest.approx(X, abs=1e-6) and not chain.rejection_reason
    assert chain.weights == pytest.approx(WEIGHTS / WEIGHTS.sum())
    assert chain.columns["post"] == pytest.approx(LOG_POST, abs=1e-6)


def test_a_cosmomc_chain_has_its_samples_priors_and_fixed_values(tmp_path):
    write_cosmomc_chain(root := str(tmp_path / "run"))
    assert_samples_match(chain := read_chain(root, burn_in=0))
    assert chain.names == ("getdist--a", "getdist--b")
    assert chain.columns["prior"] == pytest.approx(-(((X[:, 1] - 1) / 2) ** 2) / 2, abs=1e-6)
    assert find_chain_priors(chain, chain.names, {}) == (Prior(-9, 9), Prior(-8, 8, 1, 2))
    assert read_header_parameters(chain.header)["getdist--mnu"].start == 0.06


def test_a_cobaya_chain_is_read_from_its_root_without_running_its_yaml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run.updated.yaml").write_text(COBAYA_YAML)
    log_prior = stats.norm.logpdf(X[:, 1], 1, 2) - np.log(18)
    table = np.c_[WEIGHTS, -LOG_POST, X, X.sum(axis=1), -log_prior, -log_prior]
    for index, rows in enumerate(np.split(table, 2), 1):
        header = "weight minuslogpost a B c minuslogprior minuslogprior__0"
        np.savetxt(f"run.{index}.txt", rows, header=header)
    assert_samples_match(chain := read_chain("run", burn_in=0))
    assert chain.columns["prior"] == pytest.approx(log_prior)
    assert find_chain_priors(chain, chain.names, {}) == (Prior(-9, 9), Prior(-59, 61, 1, 2))
    assert not (tmp_path / "EXECUTED").exists()


def test_the_cosmomc_output_of_cosmosis_stores_the_posterior_with_its_own_sign(tmp_path):
    output = CosmoMCOutput(path := str(tmp_path / "run.txt"), lock=False)
    for name in ("model--x0", "model--x1", "prior", "post"):
        output.add_column(name, float)
    for row in np.repeat(np.c_[X, 0 * LOG_POST, LOG_POST], WEIGHTS.astype(int), axis=0):
        output.parameters(row.tolist())
    output.close()
    assert_samples_match(chain := read_chain(path, burn_in=0))
    assert chain.names == ("model--x0", "model--x1")


def test_a_renamed_parameter_keeps_its_prior_and_a_derived_one_has_none(tmp_path):
    write_cosmomc_chain(root := str(tmp_path / "run"))
    chain = read_chain(root, burn_in=0, parameter_names={"model--x1": "b", "model--m": "mnu"})
    assert chain.names == ("getdist--a", "model--x1")
    assert find_chain_priors(chain, chain.names, {})[1] == Prior(-8, 8, 1, 2)
    assert read_header_parameters(chain.header)["model--m"].start == 0.06

    chain = read_chain(root, burn_in=0, parameter_names={"model--x1": "b", "model--x2": "c"})
    assert chain.names == ("model--x1", "model--x2")
    assert chain.parameters == pytest.approx(np.c_[X[:, 1], X.sum(axis=1)], abs=1e-6)
    assert find_chain_priors(chain, chain.names, {}) is None


def test_names_from_another_run_are_refused(tmp_path):
    write_cosmomc_chain(root := str(tmp_path / "run"))
    (tmp_path / "run.paramnames").write_text("a\nB\n")
    with pytest.raises(PPDError, match="has 5 columns, and its parameter names need 4"):
        read_chain(root)
