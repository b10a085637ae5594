"""A user's systematic template, as the difference between two files."""

from dataclasses import replace

import numpy as np
import pytest

from cosmosis_ppd import PPDError
from cosmosis_ppd.likelihoods.points import Points
from cosmosis_ppd.likelihoods.templates import TemplateFiles
from survey import Survey


def test_a_template_from_data_files_is_matched_to_the_points_that_remain_after_cuts(tmp_path):
    survey = Survey(tmp_path)
    survey.data += survey.design[0]
    survey.write_data("contaminated.fits")
    files = TemplateFiles("a", str(tmp_path / "contaminated.fits"), str(tmp_path / "data.fits"))
    kept = survey.points.scale > 20
    template = files.evaluate_at_points(survey.points.select_points(kept))
    np.testing.assert_allclose(template, survey.design[0, kept])


def test_a_text_template_that_fits_two_likelihoods_needs_like_name(tmp_path):
    (tmp_path / "contaminated.txt").write_text("3\n5\n")
    (tmp_path / "baseline.txt").write_text("1 1\n")
    files = TemplateFiles("a", str(tmp_path / "contaminated.txt"), str(tmp_path / "baseline.txt"))
    points = Points.concatenate_points(dict.fromkeys(["bao", "sn"], Points.make_unlabelled(2)))
    with pytest.raises(PPDError, match="could belong to bao or sn"):
        files.evaluate_at_points(points)
    assert replace(files, like_name="sn").evaluate_at_points(points).tolist() == [0, 0, 2, 4]


def evaluate_text_template(directory, text):
    """Return the template of a file with `text`, for two points and a baseline of zero."""
    (directory / "contaminated.csv").write_text(text)
    (directory / "baseline.csv").write_text("0\n0\n")
    files = TemplateFiles("a", str(directory / "contaminated.csv"), str(directory / "baseline.csv"))
    return files.evaluate_at_points(Points.make_unlabelled(2)).tolist()


@pytest.mark.parametrize(
    "text", ['"1.5"\n"-2"\n', "1.5,\n-2,\n", "\ufeff1.5;\r\n-2;\r\n;\r\n", "#DATA\n1.5\n-2 # last"]
)
def test_quotes_trailing_separators_and_comments_are_ignored(tmp_path, text):
    assert evaluate_text_template(tmp_path, text) == [1.5, -2]


@pytest.mark.parametrize(
    ("text", "value"), [("1\n#DIV/0!\n2\n", "DIV/0!"), ("#N/A\n1\n2\n", "N/A"), ("1,5\n", "1,5")]
)
def test_a_spreadsheet_error_or_decimal_comma_is_refused_with_its_value(tmp_path, text, value):
    with pytest.raises(PPDError, match=f"{value}.*one number a line"):
        evaluate_text_template(tmp_path, text)
