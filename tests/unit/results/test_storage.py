"""Loading the result files of earlier releases, and what a blind run may store."""

import json

import pytest

from cosmosis_ppd import Estimate, PPDError, Result, load_results
from cosmosis_ppd.results.result import BlindSafeNote
from cosmosis_ppd.results.storage import FORMAT_VERSION, encode_results
from frozen_projects import FORMAT_VERSIONS, extract_project, read_stored_results


@pytest.mark.parametrize("format_version", FORMAT_VERSIONS)
def test_every_field_of_an_earlier_release_is_loaded(tmp_path, format_version):
    project = extract_project(tmp_path, format_version)
    assert load_results(project / "ppd_out").tests == read_stored_results(project)["tests"]


def test_results_and_plot_data_survive_a_round_trip(tmp_path):
    expected = load_results(extract_project(tmp_path, 2) / "ppd_out")
    for name, text in encode_results(expected).items():
        (tmp_path / name).write_text(text)
    loaded = load_results(tmp_path)
    assert loaded == expected and expected.tests["full"].plots
    assert loaded.tests["full"].plots == expected.tests["full"].plots


@pytest.mark.parametrize(
    ("edit", "message"),
    [({"seed": -1}, "different runs"), ({"format_version": FORMAT_VERSION + 1}, "newer")],
)
def test_mismatched_or_newer_result_files_are_refused(tmp_path, edit, message):
    project = extract_project(tmp_path, 2)
    (project / "ppd_out/results.json").write_text(json.dumps(read_stored_results(project) | edit))
    with pytest.raises(PPDError, match=message):
        load_results(project / "ppd_out")


def test_blinding_hides_a_new_field_estimate_or_note_by_default():
    class ExtendedResult(Result):
        best_fit: float | None = None

    estimates = dict.fromkeys(("p", "p_tilde", "shift"), Estimate(0.5, 0.1))
    notes = "S8 is 0.77.", BlindSafeNote("It is undecided.")
    fields = {"n_points": 1, "n_given": 1, "kind": "consistency", "method": None, "verdict": "pass"}
    result = ExtendedResult(estimates=estimates, notes=notes, best_fit=0.77, **fields)
    blinded = result.apply_blinding()
    assert "0.77" not in str(dict(blinded)) and list(blinded.estimates) == ["p_tilde"]
    assert blinded.notes == ("It is undecided.", "The blind run hides 1 note(s).")
