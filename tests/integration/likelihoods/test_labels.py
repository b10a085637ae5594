"""The vectors and labels that are read from the standard library's BAO and CMB modules."""

import sys

import numpy as np
import pytest
from cosmosis.datablock import DataBlock
from cosmosis.runtime import Inifile, LikelihoodPipeline

from cosmosis_ppd import load_results
from cosmosis_ppd.likelihoods.discovery import discover_likelihoods
from cosmosis_ppd.pipeline.execution import get_modules
from cosmosis_ppd.report.figures import plot_bands
from cosmosis_ppd.stats.settings import AccuracySettings
from joint import TWO_POINT, JointSurvey

SOUND_HORIZON = 147.0


def make_block(hubble_distance):
    """Return distances, growth and spectra that are so simple that interpolation is exact."""
    block, z = DataBlock(), np.linspace(0, 3, 301)
    distances = {"z": z, "d_m": hubble_distance * z, "d_v": hubble_distance * z}
    distances |= {"d_a": distances["d_m"] / (1 + z), "h": np.full(301, 1 / hubble_distance)}
    sections = {
        "distances": distances | {"mu": z, "rs_zdrag": SOUND_HORIZON, "zdrag": 1060.0},
        "supernova_params": {"m": 0.0},
        "growth_parameters": {
            "z": z,
            "d_z": 1 + 0 * z,
            "f_z": 0.5 + 0 * z,
            "fsigma_8": 0.4 + 0 * z,
        },
        "cosmological_parameters": {"h0": 0.7, "omega_m": 0.3, "sigma_8": 0.8, "bias": 2.0},
        "cmb_cl": {"ell": np.arange(2, 2600), **dict.fromkeys(("tt", "te", "ee"), np.ones(2598))},
    }
    for section, entries in sections.items():
        for key, value in entries.items():
            block[section, key] = value
    return block


@pytest.fixture
def read_module(standard_library, monkeypatch):
    """Return a function for a module's labels, and its theory at a Hubble distance of 4000."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def read_labels_and_theory(file, **options):
        options["file"] = str(standard_library / "likelihood" / file)
        ini = Inifile({"pipeline": {"modules": "like"}, "like": options})
        modules = get_modules(LikelihoodPipeline(ini, values={}))
        blocks, settings = (
            [make_block(distance) for distance in (3000, 3500, 4000)],
            AccuracySettings(),
        )
        for block in blocks:
            block.log_access("MODULE-START", "like", "")
            modules["like"].execute(block)
        found = discover_likelihoods(blocks, (), (), "", lambda _: {}, modules, settings)
        (entries,) = found.entries
        # This raises an error unless the vectors reproduce the module's own ln L.
        return found.labels[entries.like_name], entries.read_theory(blocks[-1], settings)

    return read_labels_and_theory


@pytest.mark.parametrize(
    ("file", "options", "redshifts", "expected"),
    [
        ("6dfgs/6dfgs.py", {}, [0.106], {"rs_dv": SOUND_HORIZON / (4000 * 0.106)}),
        ("6dfgs/6dfgs.py", {"bao_choice": "dv"}, [0.106], {"dv": 4000 * 0.106}),
        ("boss/boss_rsd.py", {}, [0.57], {"fsigma8": 0.4}),
        ("boss/boss_rsd.py", {"mode": "1"}, [0.57], {"hubble": 74.948, "omega_m_h2": 0.147}),
        ("boss_dr12/boss_dr12.py", {}, [0.38, 0.51, 0.61], {"hubble": 74.948 * 147 / 147.78}),
        ("boss_dr12/boss_dr12.py", {"mode": "1"}, [0.38, 0.51, 0.61], {"fsigma8": 0.4}),
        (
            "wigglez_bao/wigglez_bao.py",
            {},
            [0.44, 0.6, 0.73],
            {"dv": 4000 * np.array([0.44, 0.6, 0.73]) * 148.6 / SOUND_HORIZON},
        ),
        ("eboss_dr16/lrg/eboss_dr16_lrg.py", {}, [0.698], {"dh": 4000 / SOUND_HORIZON}),
        (
            "eboss_dr16/boss_dr12/boss_dr12_lrg_reanalyze.py",
            {"mode": "1"},
            [0.38, 0.51],
            {"fsigma8": 0.4},
        ),
        ("eboss_dr16/mgs/mgs.py", {}, [0.15], {"dv": 4000 * 0.15 / SOUND_HORIZON}),
    ],
)
def test_each_labelled_quantity_has_its_own_theory(read_module, file, options, redshifts, expected):
    points, theory = read_module(file, **options)
    assert np.unique(points.scale) == pytest.approx(redshifts)
    assert len(points.group_by_tracer()) == len(redshifts)
    for name, values in expected.items():
        selected = theory[points.name == name]
        assert len(selected) == len(redshifts) and selected == pytest.approx(values, rel=1e-4)


def test_desi_has_its_distances_and_tracers(read_module):
    points, theory = read_module("bao/desi-dr2/desi_dr2.py")
    expected = np.where(points.name == "dh", 1, points.scale) * 4000 / SOUND_HORIZON
    assert theory == pytest.approx(expected)
    tracers = {name: set(points.scale[mask]) for name, mask in points.group_by_tracer().items()}
    assert len(tracers) == 7 and (tracers["bgs"], tracers["lya"]) == ({0.295}, {2.33})


def test_supernovae_are_magnitudes_with_redshifts(read_module):
    points, theory = read_module("pantheon/pantheon.py")
    assert points.is_magnitude.all() and theory == pytest.approx(points.scale)


def test_planck_has_its_spectra_and_multipoles(read_module):
    options = {"year": "2018", "spectra": "TTTEEE", "use_low_ell_bins": "F"}
    points, _ = read_module("planck_py/planck_py_interface.py", **options)
    counts = {name: mask.sum() for name, mask in points.group_by_probe().items()}
    assert counts == {"tt": 215, "te": 199, "ee": 199} and set(points.unit) == {"multipole"}


def test_a_file_of_labels_selects_points_in_a_run_and_labels_its_figure(tmp_path):
    survey = JointSurvey(tmp_path)
    survey.write_exact_chain("2pt.txt", TWO_POINT)
    rows = [f"{name},{z}\n" for z in (0.5, 1, 2) for name in ("dm", "dh")]
    survey.write_file("labels.csv", "data_set,scale\n" + "".join(rows))
    survey.write_config(
        "[ppd_likelihood_bao]\nlabels = labels.csv\n[ppd_test_a]\nchain = 2pt.txt\n"
        "replicate = bao\nsubsets = distant: bao[0.6:]"
    )
    subsets = survey.run_tests()["tests"]["a"]["subsets"]
    counts = {name: subset["n_points"] for name, subset in subsets.items()}
    assert counts == {"bao": 6, "dm": 3, "dh": 3, "distant": 4}
    figure = plot_bands(load_results(tmp_path / "out"), "a")
    assert len(figure.axes) == 2
    assert any("the best sample of 2pt.txt" in text.get_text() for text in figure.texts)
