"""Text and FITS chain files, as samplers write them and as editors save them."""

import gzip
import re

import numpy as np
import pytest

from cosmosis_ppd.chains import table
from sampler_outputs import make_weighted_columns, read_survey_chain
from survey import Survey


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path)


def edit_rows(edit):
    """Return a function that applies `edit` to the column names and to each row of a chain."""
    return lambda text: re.sub(r"(?m)^(?!##|#\w+=).*$", lambda line: edit(line[0]), text)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n" + text.replace("\n", "\n \n"),
        lambda text: text.rstrip("\n"),
        lambda text: text[1:],
        lambda text: text + "0.25\t-1.5\t0.3",
        lambda text: text + text.splitlines()[-1][:-1].replace("e-0", "e-"),
        lambda text: text.replace("## END_OF_PRIORS_INI\n", "## END_OF_PRIORS_INI\n#DATA\n"),
        str.upper,
        edit_rows(lambda line: line.replace("\t", "   ")),
        edit_rows(lambda line: line.replace("\t", ",")),
        edit_rows(lambda line: line.replace("\t", ";")),
        edit_rows(lambda line: f"  {line}\t"),
        edit_rows(lambda line: line and '"' + line.replace("\t", '","') + '"'),
    ],
)
def test_separators_line_endings_and_a_truncated_last_line_do_not_change_the_samples(survey, edit):
    columns, _ = make_weighted_columns(survey, 60)
    survey.write_chain(
        "clean.txt", columns | {"weight": np.linspace(1.1e-5, 2.3e-5, 60)}, "data_sets = xip"
    )
    (survey.directory / "saved.txt").write_bytes(
        edit((survey.directory / "clean.txt").read_text()).encode()
    )
    clean, saved = (read_survey_chain(survey, name) for name in ("clean.txt", "saved.txt"))
    np.testing.assert_array_equal(saved.parameters, clean.parameters)
    np.testing.assert_array_equal(saved.weights, clean.weights)
    assert saved.header.modules["2pt_like"]["data_sets"].lower() == "xip"


def test_a_fits_chain_equals_the_same_chain_as_text(survey):
    fitsio = pytest.importorskip("fitsio")
    columns, log_weight = make_weighted_columns(survey, 50)
    cuts = "cut_xip = " + " ".join(["1,2"] * 40)
    survey.write_chain("chain.txt", columns | {"log_weight": log_weight}, cuts, "nautilus")
    text = read_survey_chain(survey)
    # These are the calls that CosmoSIS's FITS output makes.
    with fitsio.FITS(survey.directory / "chain.fits", "rw") as file:
        file.write([*columns.values(), log_weight], names=[*columns, "log_weight"])
        for key, value in (("sampler", "nautilus"), ("n_varied", 4)):
            file[-1].write_key(key, value)
        for line in text.header.comments:
            file[-1].write_comment(line)
    from_fits = read_survey_chain(survey, "chain.fits")
    np.testing.assert_array_equal(from_fits.weights, text.weights)
    assert (from_fits.names, from_fits.header.modules) == (text.names, text.header.modules)


@pytest.mark.parametrize("excess_count", [-1, 0, 1], ids=["end_of_batch", "new_batch", "within"])
@pytest.mark.parametrize(
    ("last_line", "is_complete"),
    [("1.5\t1.5e-05", True), ("1.5\t1.5e-0", False), ("1.5\t1.5e-", False), ("1.5", False)],
)
def test_a_truncated_last_line_is_dropped_at_a_batch_boundary(
    tmp_path, monkeypatch, excess_count, last_line, is_complete
):
    monkeypatch.setattr(table, "_BATCH_SIZE", 18)  # With two columns, a batch has 10 rows.
    row_count = 2 * 10 + excess_count
    rows = np.linspace([1, 1e-5], [2, 2e-5], row_count).tolist()
    lines = ["#model--x\tweight", *(f"{x}\t{weight}" for x, weight in rows), last_line]
    (tmp_path / "chain.txt").write_text("\n".join(lines))
    values, _ = table.read_table(tmp_path / "chain.txt", [0, 1])
    assert values.tolist() == rows + [[1.5, 1.5e-5]] * is_complete


def test_requested_rows_and_columns_are_read_with_the_footer(tmp_path):
    text = "#model--x model--y weight\n#sampler=polychord\n1 2 3\n4 5 6\n7 8 9\n#nsample=3\n"
    (tmp_path / "chain.txt.gz").write_bytes(gzip.compress(text.encode()))
    values, metadata = table.read_table(tmp_path / "chain.txt.gz", [2, 0], np.array([0, 2]))
    assert values.tolist() == [[3, 1], [9, 7]]
    assert metadata == {"sampler": "polychord", "nsample": "3"}
