"""The chains, likelihoods and theory sources of a run, each of which is opened once."""

from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np

from ..arrays import Array, Mask
from ..chains.chain import Chain, read_chain
from ..chains.header import FOREIGN_SECTION, Header, find_theory_columns, get_saved_like_name
from ..chains.parameter_names import rename_parameters
from ..chains.paths import find_chain_files
from ..chains.priors import read_header_parameters
from ..chains.subsample import BROAD_TEMPERATURES, POSTERIOR_TEMPERATURES, subsample_chain
from ..chains.table import read_header
from ..config.schema import RunConfig, TestConfig
from ..exceptions import PPDError
from ..likelihoods.data_file import read_likelihood
from ..likelihoods.likelihood import Likelihood, Likelihoods
from ..likelihoods.module_options import get_text_option
from ..parallel.executor import Executor
from ..pipeline import execution
from ..pipeline.cached_pipeline import CachedPipeline, CallBatch
from ..pipeline.chain_theory import PipelineTheory, SavedTheory
from ..runtime.log import logger

_LARGE_CHAIN_BYTES = 1e8
"""A larger chain is slow to read, so that reading it is logged."""


class Inputs:
    """A cache of everything that a run's configuration names. Tests that name the same share it.

    In its methods, `config` is a test's section.

    Attributes
    ----------
    config, options
        The run's configuration, and its `[ppd]` section.
    evaluation_counts
        The number of new pipeline calls that are attributed to each test, by its name.
    pipelines
        The pipelines that have been opened, by the value of the option `pipeline`.
    """

    def __init__(self, config: RunConfig, executor: Executor) -> None:
        self.config, self.options = config, config.options
        self.evaluation_counts: Counter[str] = Counter()
        self.pipelines: dict[str, CachedPipeline] = {}
        self._executor = executor
        self._headers: dict[str, Header] = {}
        self._chains: dict[Hashable, Chain] = {}
        self._file_likelihoods: dict[Hashable, Likelihoods] = {}
        self._templates: dict[Likelihoods, dict[str, Array]] = {}
        self._saved_theories: dict[Hashable, SavedTheory] = {}
        self._pipeline_theories: dict[Hashable, PipelineTheory] = {}

    @property
    def chain_files(self) -> list[Path]:
        """The chain files that have been read."""
        return list(dict.fromkeys(path for chain in self._chains.values() for path in chain.paths))

    @property
    def likelihoods_from_files(self) -> list[Likelihood]:
        """The likelihoods that have been read from `data_file`, with no pipeline."""
        return [member for group in self._file_likelihoods.values() for member in group.members]

    def get_templates(self, likelihoods: Likelihoods) -> dict[str, Array]:
        """Return the user's templates by name, each as (point,), or none if diagnosis is off."""
        if likelihoods not in self._templates:
            templates = self.config.templates if self.options.is_diagnosis_enabled else ()
            self._templates[likelihoods] = {
                files.name: files.evaluate_at_points(likelihoods.points) for files in templates
            }
        return self._templates[likelihoods]

    def get_attributed_test(self, config: TestConfig) -> str:
        """Return the name of the test to which the pipeline calls for a section are attributed.

        That is the section's own name if it is run, and otherwise the first test's.
        """
        names = [test_config.name for test_config in self.config.tests]
        return config.name if config.name in names else names[0]

    def load_header(self, config: TestConfig) -> Header:
        """Return the header of a test's chain, without reading its samples."""
        if config.chain not in self._headers:
            header = read_header(find_chain_files(config.chain)[0])
            self._headers[config.chain] = rename_parameters(header, self.config.parameter_names)
        return self._headers[config.chain]

    def load_chain(self, config: TestConfig) -> Chain:
        """Return a test's chain, with its choice of weights and burn-in."""
        paths = tuple(path.resolve() for path in find_chain_files(config.chain))
        if (key := (paths, config.weights, config.burn_in)) not in self._chains:
            if sum(path.stat().st_size for path in paths) > _LARGE_CHAIN_BYTES:
                logger.info(f"Reading {config.chain}")
            varied = execution.get_pipeline(config.pipeline).varied_params
            self._chains[key] = read_chain(
                config.chain,
                old_weights=config.weights == "old",
                burn_in=config.burn_in,
                varied_names={str(parameter).lower() for parameter in varied},
                parameter_names=self.config.parameter_names,
                settings=self.config.accuracy,
            )
        return self._chains[key]

    def replace_chain(self, old: Chain, new: Chain) -> None:
        """Make `load_chain` return `new` for every section for which it has returned `old`."""
        self._chains = {key: new if chain is old else chain for key, chain in self._chains.items()}

    def open_pipeline(self, config: TestConfig) -> CachedPipeline | None:
        """Return a test's pipeline, or None if its chain's saved theory and `data_file` suffice.

        They do not if there is a pipeline and the test names its own, is a refit, or has several
        likelihoods in `like_name`. Opening a pipeline calls it a few times, to validate its cache.
        """
        header, like_name = self.load_header(config), self._get_saved_like_name(config)
        main_modules, _ = execution.list_evaluated_modules(execution.get_pipeline())
        has_pipeline = config.pipeline or main_modules
        can_use_file = self.options.data_file and find_theory_columns(header, like_name)
        prefers_pipeline = config.pipeline or config.refit or len(self.options.like_name) > 1
        if can_use_file and not (has_pipeline and prefers_pipeline):
            return None
        if not has_pipeline:
            raise PPDError(
                f"Nothing can give the theory for {config.chain}. Either %include your pipeline's "
                "ini file, or set data_file in [ppd] for a chain that has saved "
                f"data_vector/{like_name}_theory#N."
            )
        if (path := config.pipeline) not in self.pipelines:
            pipeline = CachedPipeline(path, self.config, self._executor, self.evaluation_counts)
            chain, test_name = self.load_chain(config), self.get_attributed_test(config)
            samples = _choose_first_samples(chain)
            fixed = _get_fixed_values(config, chain, pipeline)
            pipeline.open_cache(CallBatch(test_name, chain.names, samples, fixed))
            self.pipelines[path] = pipeline
        return self.pipelines[path]

    def load_likelihoods(self, config: TestConfig) -> Likelihoods:
        """Return a test's likelihoods: those of its pipeline, or else the one in `data_file`."""
        if pipeline := self.open_pipeline(config):
            return pipeline.likelihoods
        header, like_name = self.load_header(config), self._get_saved_like_name(config)
        names = (get_text_option(options, "covmat_name") for options in header.modules.values())
        covariance_name = next(filter(None, names), "COVMAT")
        if (key := (like_name, covariance_name)) not in self._file_likelihoods:
            likelihood = read_likelihood(self.options.data_file, like_name, covariance_name)
            self._file_likelihoods[key] = Likelihoods([likelihood])
        return self._file_likelihoods[key]

    def get_saved_theory(self, config: TestConfig, predicted: Mask) -> SavedTheory:
        """Return the theory in the columns of a test's chain, which covers the mask `predicted`."""
        chain = self.load_chain(config)
        like_names = tuple(self.load_likelihoods(config).points.group_by_likelihood(predicted))
        source = SavedTheory(chain, POSTERIOR_TEMPERATURES, predicted, like_names=like_names)
        return self._saved_theories.setdefault((chain, like_names, predicted.tobytes()), source)

    def get_pipeline_theory(
        self, config: TestConfig, used: Mask | None = None, drawn: tuple[str, ...] = ()
    ) -> PipelineTheory:
        """Return the pipeline's theory for a test's chain.

        Parameters
        ----------
        config
            The section of a test that has a pipeline.
        used : (point,), optional
            The mask of the points that the test uses, by default all. A sample fails only if it has
            no theory for one of their likelihoods.
        drawn
            The unsampled parameters that are drawn from their priors.
        """
        chain = self.load_chain(config)
        pipeline = self.open_pipeline(config)
        assert pipeline is not None
        temperatures = BROAD_TEMPERATURES if config.refit else POSTERIOR_TEMPERATURES
        fixed = _get_fixed_values(config, chain, pipeline)
        fixed = {name: value for name, value in fixed.items() if name not in drawn}
        points, predicted = pipeline.likelihoods.points, np.ones(len(pipeline.likelihoods), bool)
        needed = predicted if used is None else points.expand_to_likelihoods(used)
        source = PipelineTheory(
            chain, temperatures, predicted, drawn, fixed, pipeline=pipeline, needed=needed
        )
        key = chain, pipeline, temperatures, drawn, tuple(fixed.items()), needed.tobytes()
        return self._pipeline_theories.setdefault(key, source)

    def _get_saved_like_name(self, config: TestConfig) -> str:
        """Return the likelihood to read from a chain's columns: the first `like_name`, if set."""
        names = self.options.like_name
        return names[0] if names else get_saved_like_name(self.load_header(config))


def _choose_first_samples(chain: Chain, best_count: int = 5, typical_count: int = 8) -> Array:
    """Return the parameters for a pipeline's first calls, with the shape (sample, parameter).

    The best sample comes first. The next best can be too close to it to show what varies between
    calls, so it is followed by the two least probable of the first `typical_count` samples that
    will be evaluated anyway. The rest of the `best_count` best samples are there if calls fail.
    """
    best = chain.find_best_rows(best_count)
    typical, _ = subsample_chain(chain, typical_count)
    lowest = typical[np.argsort(chain.log_posterior[typical])[:2]]
    return np.asarray(chain.parameters[list(dict.fromkeys([best[0], *lowest, *best[1:]]))])


def check_sampled(chain: Chain, names: Iterable[str], pipeline: CachedPipeline) -> None:
    """Raise PPDError if the pipeline lacks any of `names`, which are parameters of `chain`."""
    if missing := [name for name in names if name not in pipeline.parameters]:
        raise PPDError(
            f"{chain.paths[0]} samples {', '.join(missing)}, which the pipeline's values file "
            "lacks. Give this test the chain's own pipeline with 'pipeline = ', or add them. If "
            "the pipeline has other names for them, give those in [ppd_parameter_names]."
        )


def _check_renamed_parameters(chain: Chain, pipeline: CachedPipeline) -> None:
    """Raise PPDError if no name of a getdist chain is given, or a renamed range disagrees."""
    if all(name.startswith(f"{FOREIGN_SECTION}--") for name in chain.names):
        raise PPDError(
            f"The pipeline has none of the parameters of {chain.label}, such as {chain.names[0]}. "
            "Give the chain's names for its parameters in [ppd_parameter_names]."
        )
    for name in set(chain.header.aliases.values()) & set(chain.names):
        check_sampled(chain, [name], pipeline)
        parameter, values = pipeline.parameters[name], chain.parameters[:, chain.names.index(name)]
        lower, upper = parameter.limits
        if parameter.is_varied() and not np.any((lower <= values) & (values <= upper)):
            raise PPDError(
                f"No sample of {chain.label} is within the pipeline's range of {name}. Check that "
                "[ppd_parameter_names] gives it the same quantity, in the same unit."
            )


def _get_fixed_values(
    config: TestConfig, chain: Chain, pipeline: CachedPipeline
) -> dict[str, float]:
    """Return the value of each parameter that the chain did not sample.

    It comes from the chain's constant columns, or else its header, or else the pipeline. With
    `unsampled = pipeline`, all come from the pipeline.
    """
    # A section that is absent from the pipeline may belong to another experiment's likelihood.
    sections = tuple(name.split("--")[0] + "--" for name in pipeline.parameters)
    check_sampled(chain, (name for name in chain.names if name.startswith(sections)), pipeline)
    _check_renamed_parameters(chain, pipeline)
    fixed = {name: parameter.start for name, parameter in pipeline.parameters.items()}
    if config.unsampled != "pipeline":
        for name, parameter in read_header_parameters(chain.header).items():
            if parameter.is_varied() and name.startswith(f"{FOREIGN_SECTION}--"):
                continue
            # A module may require a float where the header has an integer.
            is_float = isinstance(fixed.get(name), float)
            fixed[name] = float(parameter.start) if is_float else parameter.start
        fixed |= chain.constants
    return {name: value for name, value in fixed.items() if name not in chain.names}
