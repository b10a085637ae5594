"""The templates of a test, and the selection terms that name their points."""

import numpy as np
import pytest

from cosmosis_ppd import PPDError
from cosmosis_ppd.config.selection import select_points
from cosmosis_ppd.demo.survey import make_points
from cosmosis_ppd.likelihoods.points import Points
from cosmosis_ppd.workflow.templates import generate_built_in_templates
from in_process import make_test_problems, open_pipeline
from redshift_points import REDSHIFT_POINTS


def test_templates_cover_each_replicated_probe_and_bin_once(survey, monkeypatch):
    survey.write_config("diagnose = T\n[ppd_test_a]\nchain = all.txt\nreplicate = gammat wtheta(2)")
    monkeypatch.chdir(survey.directory)
    with open_pipeline("ppd.ini") as ini:
        _, problem = make_test_problems(ini)["a"]
    counts = {t.points: len(t.indices) for t in problem.templates if t.kind == "amplitude"}
    # The points of wtheta(2) are all the replicated points of wtheta.
    bins = ["gammat(1,*)", "gammat(2,*)", "gammat(*,1)", "gammat(*,2)"]
    assert counts == {"gammat": 16, **dict.fromkeys(bins, 8), "wtheta": 4}


def test_selections_can_name_a_likelihood():
    points = Points.concatenate_points(
        {"des": make_points(1, 2), "hsc": make_points(1, 3), "bao": Points.make_unlabelled(4)}
    )

    def select_indices(text):
        return np.flatnonzero(select_points(text, points)).tolist()

    assert select_indices("BAO") == [20, 21, 22, 23]
    assert select_indices("hsc.xim(1) bao.index[1:3]") == [11, 12, 13, 21, 22]
    assert select_indices("des except des.all[100:]") == [0, 2, 4, 6]
    with pytest.raises(PPDError, match=r"des\.xip\(1\) or hsc\.xip\(1\)"):
        select_indices("xip(1)")


def test_magnitudes_get_only_additive_templates_and_distances_only_fractions():
    points = REDSHIFT_POINTS.qualify_names(everything := np.ones(11, bool))
    templates = list(generate_built_in_templates(points, everything))
    of_supernovae = {(t.kind, t.points) for t in templates if t.indices.max() < 6}
    offsets = {("offset", term) for term in ("sn", "sn[:0.1]", "sn[:0.3]")}
    assert of_supernovae == {*offsets, ("slope", "sn")}
    assert {t.kind for t in templates if t.indices.min() >= 6} == {"amplitude", "tilt"}
    assert "bao.lya" in {t.points for t in templates}
    for template in templates:
        selected = select_points(template.points, REDSHIFT_POINTS)
        assert np.flatnonzero(selected).tolist() == template.indices.tolist()


@pytest.mark.parametrize(
    ("selection", "expected"),
    [("sn[0:0.1]", [0, 1]), ("bao.dh", [8, 10]), ("bao[0.6:]", [9, 10]), ("LRG", [7, 8])],
)
def test_selections_by_redshift_distance_and_tracer(selection, expected):
    assert np.flatnonzero(select_points(selection, REDSHIFT_POINTS)).tolist() == expected
