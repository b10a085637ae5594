"""The typed configuration of a run. docs/options.md describes each option.

A field of the type `Annotated[TYPE, parser]` is an ini option of the same name, and `parser`
converts its text. Other fields can't be set in an ini file.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, get_origin, get_type_hints

from ..likelihoods.adapters import NamedEntriesAdapter
from ..likelihoods.templates import TemplateFiles
from ..stats.problem import METHODS, POSTERIORS
from ..stats.settings import AccuracySettings
from ..stats.statistics import CHI2, STATISTIC_NAMES
from . import parsers
from .parsers import Parser, make_choice_parser, make_integer_parser

MAX_SIMULATIONS = 10_000_000


@dataclass(frozen=True)
class RunOptions:
    """The `[ppd]` section, whose options apply to all tests. An empty value means the default.

    Attributes
    ----------
    n_sim, seed
        The number of data vectors simulated under the null hypothesis, and their random seed.
    tests, gate
        The names of the tests to run (by default all), and of those that must pass.
    like_name
        The likelihoods that tests may use. Any others in a chain act as part of its prior.
    points
        A selection, or a chain whose points to take. No test replicates any other points.
    method
        `auto`, or `importance` for the paper's recipe, which passes no test.
    resample_priors
        Whether each simulation draws new centres for the informative priors.
    threshold
        A test passes if p̃ is above it.
    fiducial_chain
        The chain around whose best sample the simulations are drawn.
    max_samples
        The limit on the pipeline calls for one chain, or None for as many as the accuracy needs.
    data_file
        A 2pt FITS or SACC file that supplies the data for saved theory, or missing labels.
    sensitivity, diagnose
        They are None if unset, so use `is_sensitivity_enabled` and `is_diagnosis_enabled`.
    """

    output_dir: Annotated[Path, parsers.parse_directory] = Path("ppd_out")
    n_sim: Annotated[int, make_integer_parser(10, MAX_SIMULATIONS)] = 100_000
    seed: Annotated[int, make_integer_parser(0, 2**53)] = 1
    tests: Annotated[tuple[str, ...], parsers.parse_words] = ()
    like_name: Annotated[tuple[str, ...], parsers.parse_names] = ()
    points: Annotated[str, parsers.parse_paths] = ""
    method: Annotated[str, make_choice_parser(*METHODS)] = "auto"
    resample_priors: Annotated[bool, parsers.parse_boolean] = True
    threshold: Annotated[float, parsers.parse_fraction] = 0.01
    gate: Annotated[tuple[str, ...], parsers.parse_words] = ()
    fiducial_chain: Annotated[str, parsers.parse_paths] = ""
    max_samples: Annotated[int | None, make_integer_parser(10, 10**9)] = None
    data_file: Annotated[str, parsers.parse_paths] = ""
    statistics: Annotated[tuple[str, ...], parsers.parse_statistics] = STATISTIC_NAMES
    sensitivity: Annotated[bool | None, parsers.parse_boolean] = None
    diagnose: Annotated[bool | None, parsers.parse_boolean] = None
    contours: Annotated[bool, parsers.parse_boolean] = False
    report: Annotated[bool, parsers.parse_boolean] = True
    blind: Annotated[bool, parsers.parse_boolean] = False
    scan: Annotated[bool, parsers.parse_boolean] = False
    save_replicas: Annotated[bool, parsers.parse_boolean] = False
    dry_run: Annotated[bool, parsers.parse_boolean] = False

    @property
    def is_diagnosis_enabled(self) -> bool:
        """The option `diagnose`, which is on by default unless `statistics` is χ² alone."""
        return self.statistics != (CHI2,) if self.diagnose is None else self.diagnose

    @property
    def is_sensitivity_enabled(self) -> bool:
        """The option `sensitivity`, with the default of `diagnose`. It is off in a blind run."""
        default = self.statistics != (CHI2,)
        return not self.blind and (default if self.sensitivity is None else self.sensitivity)


@dataclass(frozen=True)
class TestConfig:
    """One `[ppd_test_NAME]` section, or a test that `scan = T` generates (`is_from_scan`).

    `given`, `replicate`, `drop` and the selections in `subsets` remain text, since they can be
    evaluated only once the likelihoods' points are known.

    Attributes
    ----------
    given, replicate
        The points that the posterior is conditioned on, and the points to test. By default,
        `given` is inferred from the chain, and `replicate` equals it.
    pipeline
        The ini file of the pipeline that evaluates this chain, or "" for the run's own.
    weights
        For importance output, `old` takes the posterior from before the reweighting.
    burn_in
        The fraction of a Markov chain to remove, or None to estimate it.
    unsampled
        What to do about a parameter that the pipeline varies and the chain did not sample.
    calibration_chain
        With `method = importance`, a chain on noiseless data to reweight.
    refit
        Whether to derive the posterior for `given` from a chain that was fitted to other points.
    drop
        Given points whose effect on the parameters is to be reported.
    posterior
        Which posterior to test if the chain's differs from the pipeline's, or "" for both.
    """

    name: str
    chain: Annotated[str, parsers.parse_paths] = ""
    given: Annotated[str, str] = ""
    replicate: Annotated[str, str] = ""
    subsets: Annotated[tuple[tuple[str, str], ...], parsers.parse_subsets] = ()
    pipeline: Annotated[str, parsers.parse_paths] = ""
    weights: Annotated[str, make_choice_parser("new", "old")] = "new"
    burn_in: Annotated[float | None, parsers.parse_burn_in] = None
    unsampled: Annotated[str, make_choice_parser("stop", "prior", "fixed", "pipeline")] = "stop"
    calibration_chain: Annotated[str, parsers.parse_paths] = ""
    refit: Annotated[bool, parsers.parse_boolean] = False
    drop: Annotated[str, str] = ""
    posterior: Annotated[str, make_choice_parser(*POSTERIORS)] = ""
    is_from_scan: bool = False

    @property
    def has_no_given_points(self) -> bool:
        """Whether `given = none` states that the chain was fitted to none of the likelihoods."""
        return self.given.lower() == "none"


@dataclass(frozen=True)
class RunConfig:
    """Everything that the `[ppd]` and `[ppd_*]` sections of an ini file specify.

    Attributes
    ----------
    all_tests
        Every test section. One that is not run can still supply the fiducial chain.
    tests
        The tests to run.
    gate
        The names of the tests that must pass.
    digest
        A hash of the options that the results depend on.
    adapters, label_files, templates
        The `[ppd_likelihood_NAME]` and `[ppd_template_NAME]` sections.
    parameter_names
        The chains' name for each parameter in `[ppd_parameter_names]`, by the pipeline's name.
    text
        All these sections as ini text, as they were read.
    """

    options: RunOptions
    all_tests: tuple[TestConfig, ...]
    tests: tuple[TestConfig, ...]
    gate: tuple[str, ...]
    digest: str
    adapters: tuple[NamedEntriesAdapter, ...]
    label_files: Mapping[str, str]
    templates: tuple[TemplateFiles, ...]
    parameter_names: Mapping[str, str]
    text: str
    accuracy: AccuracySettings = field(default_factory=AccuracySettings)


def get_option_parsers(schema: type) -> dict[str, Parser]:
    """Return the parser of each option of `RunOptions` or `TestConfig`, by name."""
    hints = get_type_hints(schema, include_extras=True).items()
    return {name: hint.__metadata__[0] for name, hint in hints if get_origin(hint) is Annotated}
