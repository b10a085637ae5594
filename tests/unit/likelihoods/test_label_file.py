"""A user's CSV file of labels, as people and spreadsheets save it."""

import pytest

from cosmosis_ppd import PPDError
from cosmosis_ppd.likelihoods.label_file import read_label_file
from cosmosis_ppd.likelihoods.points import Points

CLEAN = "data_set,scale,bin1\ndm,0.5,1\ndh,0.5,1\ndm,2.3,2\n"


def read_text(tmp_path, text):
    (path := tmp_path / "labels.csv").write_bytes(text.encode())
    return read_label_file(str(path), Points.make_unlabelled(3))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").upper(),
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,\r\n",
        "\n# " + CLEAN.replace("\n", ",\n\n"),
        ',"Data set",scale,bin1\n0,"dm",0.5,1.0\n1,"dh",0.5,1.0\n2,"dm",2.3,2.0',
    ],
)
def test_every_form_gives_the_same_labels(tmp_path, text):
    points = read_text(tmp_path, text)
    assert points.name.tolist() == ["dm", "dh", "dm"] and points.scale.tolist() == [0.5, 0.5, 2.3]
    assert list(points.group_by_bin_pair()) == [("dm", 1, 1), ("dh", 1, 1), ("dm", 2, 2)]


def test_a_missing_column_leaves_that_label_unset(tmp_path):
    points = read_text(tmp_path, "scale\n0.1\n0.2\n0.3\n")
    assert points.has_labels.all() and not points.has_bins.any() and set(points.name) == {"data"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("scale", "scales"), "Did you mean 'scale'"),
        (CLEAN + "dh,2.3,2\n", "4 rows of labels, and its likelihood has 3 points"),
        (CLEAN.replace(",", ";").replace(".", ","), "Line 2 .* the scale '0,5'"),
        ("scale\n0,1\n0,2\n0,3\n", "Line 2 .* more values than columns"),
        (CLEAN.replace("2.3,2", "2.3"), "Line 4 .* the bin1 ''"),
        (CLEAN.replace("dh", "D H"), "Line 3 .* one word"),
        ("\n", "is empty"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(PPDError, match=message):
        read_text(tmp_path, text)
