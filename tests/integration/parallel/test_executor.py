"""Runs on real MPI ranks and with --smp: their results, and how they end after a failure."""

import os
import signal

import numpy as np
import pytest

from jobs import (
    MPIEXEC,
    REFIT_SECTION,
    RUN,
    RUN_COSMOSIS,
    SAMPLER_SECTION,
    append_config,
    list_p_values,
    run_batch_job,
    wait_for_calls,
)


@pytest.mark.slow
def test_results_and_calls_are_independent_of_the_process_count(survey):
    append_config(survey, REFIT_SECTION + SAMPLER_SECTION)
    expected, call_count = list_p_values(survey.run_tests()), survey.count_calls()
    commands = {
        "smp": [*RUN, "--smp", "2"],
        "mpi": [*MPIEXEC, *RUN, "--mpi"],
        "cosmosis_smp": [*RUN_COSMOSIS, "--smp", "2"],
        "cosmosis_mpi": [*MPIEXEC, *RUN_COSMOSIS, "--mpi"],
    }
    for name, command in commands.items():
        (survey.directory / "calls.txt").unlink()
        status, output = survey.execute_command(*command, "-p", f"ppd.output_dir={name}")
        assert status == 0, output
        assert list_p_values(survey.read_results(name)) == pytest.approx(expected, abs=1e-4)
        process_ids = np.loadtxt(survey.directory / "calls.txt")[:, 0]
        _, calls_per_process = np.unique(process_ids, return_counts=True)
        assert calls_per_process.sum() == call_count and calls_per_process.max() < 0.6 * call_count


@pytest.mark.parametrize(
    ("override", "message", "expected_status"),
    [
        ("2pt_like.crash_on_rank=1", "rank 1 failed", None),
        ("ppd_test_full.replicate=kappa", "no data set 'kappa'", None),
        ("2pt_like.data_file=nowhere.fits", "does not exist", None),
        ("ppd.max_samples=20", "gate is closed", 3),
    ],
)
def test_a_failed_mpi_job_exits_with_a_message(survey, override, message, expected_status):
    command = *MPIEXEC, *RUN, "--mpi", "-p", override, "ppd.gate=full"
    status, output = survey.execute_command(*command)
    assert message in output and status != 0
    # After an error, the launcher chooses the non-zero status.
    assert expected_status in (None, status)


def test_a_killed_worker_ends_an_smp_run(survey):
    with survey.start_command(*RUN, "--smp", "2", "-p", "2pt_like.sleep=0.005") as process:
        wait_for_calls(survey, process, 300)
        # The last line of the log may be incomplete.
        line = (survey.directory / "calls.txt").read_text().splitlines()[-2]
        os.kill(int(line.split()[0]), signal.SIGKILL)
        assert "worker process died" in process.communicate(timeout=60)[0]


def test_a_run_warns_of_slurm_tasks_that_mpi_does_not_see(small_survey):
    status, output = run_batch_job(small_survey, *RUN, "--dry-run", "--mpi", SLURM_NTASKS="64")
    assert status == 0 and "SLURM started 64 tasks" in output
