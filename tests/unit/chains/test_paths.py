"""The files that a `chain` option names."""

from cosmosis_ppd.chains.paths import find_chain_files


def test_a_stem_finds_the_files_of_mpi_ranks_unless_it_has_a_file_of_its_own(tmp_path):
    for name in ("run_2.txt", "run_1.txt", "run_old.txt"):
        (tmp_path / name).touch()
    stem = str(tmp_path / "run")
    assert find_chain_files(stem) == (tmp_path / "run_1.txt", tmp_path / "run_2.txt")
    (tmp_path / "run.txt").touch()
    assert find_chain_files(stem) == (tmp_path / "run.txt",)
