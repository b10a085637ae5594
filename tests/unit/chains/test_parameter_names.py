"""The renaming of the parameters in a CosmoSIS chain's header."""

import pytest

from cosmosis_ppd import PPDError
from cosmosis_ppd.chains.header import Header, list_sampled_names
from cosmosis_ppd.chains.parameter_names import rename_parameters

VALUES = ("START_OF_VALUES_INI", "[a]", "s_8_input = 0 0.8 2", "m = 0 1 2", "END_OF_VALUES_INI")
HEADER = Header(("a--s_8_input", "a--m", "b--m", "a--s_8", "post"), {"n_varied": "3"}, VALUES)


def test_a_sampled_parameter_displaces_a_derived_column_of_its_new_name():
    header = rename_parameters(HEADER, {"a--s_8": "s_8_input"})
    assert list_sampled_names(header) == ("a--s_8", "a--m", "b--m") and not header.is_marginal
    assert header.columns.count("a--s_8") == 1 and header.columns[0] == "a--s_8"
    assert header.values == {"a--s_8": "0 0.8 2", "a--m": "0 1 2"}


def test_names_that_are_meant_for_other_chains_change_nothing():
    assert rename_parameters(HEADER, {"a--omega_m": "omegam", "a--m": "s_8"}) is HEADER


def test_a_name_in_two_sections_needs_its_section():
    with pytest.raises(PPDError, match="any of a--m, b--m"):
        rename_parameters(HEADER, {"c--m": "m"})
    assert rename_parameters(HEADER, {"c--m": "b--m"}).columns[2] == "c--m"
