"""The theory cache preserves the calls of a run that is killed."""

import shutil

import numpy as np
import pytest

from jobs import REFIT_SECTION, RUN, append_config, list_p_values, wait_for_calls


@pytest.mark.parametrize("flags", [[], ["--smp", "2"]], ids=["serial", "smp"])
@pytest.mark.slow
def test_a_killed_run_resumes_and_gives_identical_results(survey, flags):
    append_config(survey, REFIT_SECTION + "[2pt_like]\nsleep = 0.0005\n")
    expected, call_count = list_p_values(survey.run_tests()), survey.count_calls()
    shutil.rmtree(survey.directory / "out")
    (survey.directory / "calls.txt").unlink()
    for kill_count in np.sort(np.random.default_rng(len(flags)).integers(1, call_count - 100, 6)):
        with survey.start_command(*RUN, *flags) as process:
            wait_for_calls(survey, process, kill_count)
            process.kill()
            process.communicate(timeout=30)
    assert list_p_values(survey.run_tests(flags=flags)) == expected
    # Each restart repeats the cache's validation, and the few rows that were not yet saved.
    assert survey.count_calls() < 1.15 * call_count
