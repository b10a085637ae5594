"""The `ppd_replica` module: a replica of the data, and its χ², at every sample of any sampler."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..config.options import read_likelihood_sections, read_ppd_sections
from ..config.selection import select_points
from ..exceptions import PPDError
from ..likelihoods.adapters import Modules
from ..likelihoods.block import DATA_VECTOR_SECTION, BlockEntries
from ..likelihoods.discovery import DiscoveredLikelihoods, discover_likelihoods
from ..likelihoods.labels import apply_labels
from ..likelihoods.likelihood import Likelihoods
from ..likelihoods.module_options import Options
from ..pipeline.execution import get_module_options, get_modules
from ..runtime.files import compute_digest
from ..stats.settings import AccuracySettings
from ..stats.split import Split
from .host import ModuleHost

_NON_POSTERIOR_SAMPLERS = {"test", "list", "importance", "apriori", "grid", "star", "ppd"}
"""The samplers whose choice of parameters does not depend on the pipeline's likelihood."""


class ReplicaWriter:
    """Draws the replicas. The covariance is factorised at the first sample, and then reused."""

    def __init__(self, options: Any) -> None:
        self.host = host = ModuleHost(options, ("like_name", "given", "replicate", "seed"))
        self._like_names = host.get_option("like_name", "").lower().replace(",", " ").split()
        self._seed = host.get_option("seed", "1")
        self._settings = AccuracySettings()
        self._given = host.get_option("given", "all")
        self._replicate = host.get_option("replicate", "")
        self._model: tuple[DiscoveredLikelihoods, Array, Split] | None = None
        # Without this option, CosmoSIS adds every likelihood in the block to the posterior.
        pipeline = host.pipeline
        names = pipeline and pipeline.options.get("pipeline", "likelihoods", fallback=None)
        self._posterior_names: list[str] | None = None if names is None else names.lower().split()

    @property
    def _modules(self) -> Modules:
        return get_modules(self.host.pipeline) if self.host.pipeline else {}

    def write_replica(self, block: Any) -> None:
        """Write `replica`, `chi2_data`, `chi2_replica` and `tail` to the block's `ppd` section.

        The replica has the shape (replicated point,), and is NaN if the theory is not finite.
        """
        self._model = self._model or self._build_model(block)
        discovered, data, split = self._model
        for adapter in discovered.adapters:
            adapter.copy_vectors(block, self._modules)
        theory = np.hstack([e.read_theory(block, self._settings) for e in discovered.entries])[None]
        replica, tail = np.full((1, len(split.replicated)), np.nan), np.nan
        if np.isfinite(theory).all():
            replica = split.draw_replicas(data, theory, self._make_generator(block, theory))
            tail = float(split.compute_tails(data - theory)[0, 0])
        residuals = np.vstack([data[split.replicated], replica]) - theory[:, split.replicated]
        chi2_data, chi2_replica = split.compute_statistic(residuals).tolist()
        block["ppd", "replica"] = replica[0]
        block["ppd", "chi2_data"] = chi2_data
        block["ppd", "chi2_replica"] = chi2_replica
        block["ppd", "tail"] = tail

    def _make_generator(self, block: Any, theory: Array) -> np.random.Generator:
        """Return a generator that is seeded by the varied parameters, or else by the `theory`.

        A draw then depends on neither the MPI rank nor the order of the calls.
        """
        varied = self.host.pipeline.varied_params if self.host.pipeline else []
        sample = np.array([block[p.section, p.name] for p in varied], float) if varied else theory
        return np.random.default_rng(int(compute_digest(self._seed, sample), 16))

    def _build_model(self, block: Any) -> tuple[DiscoveredLikelihoods, Array, Split]:
        """Return the likelihoods that the selections use, their (point,) data, and their split."""
        pipeline = self.host.pipeline
        sections = read_ppd_sections(pipeline.options) if pipeline else {}
        adapters, label_files = read_likelihood_sections(sections)

        def get_options(section: str) -> Options:
            return get_module_options(pipeline, section) if pipeline else {}

        discovered = discover_likelihoods(
            [block], self._like_names, adapters, "", get_options, self._modules, self._settings
        )
        likelihoods = Likelihoods([entries.make_likelihood() for entries in discovered.entries])
        points = apply_labels(likelihoods, discovered.labels, label_files).points
        # The selection `all` covers the likelihoods in the posterior, or all if none of them is.
        is_default = np.isin(points.likelihood, self._posterior_names or likelihoods.names)
        if not is_default.any():
            is_default = ~is_default
        try:
            given = replicated = select_points(self._given, points, default_scope=is_default)
            if self._replicate:
                replicated = select_points(self._replicate, points, ~given, is_default)
        except PPDError as error:
            raise PPDError(
                f"{error} The likelihoods read ({', '.join(likelihoods.names)}) must hold both "
                "given and replicated points."
            ) from None
        used = points.expand_to_likelihoods(given | replicated)
        entries = tuple(e for e in discovered.entries if e.like_name in points.likelihood[used])
        split = Split(likelihoods.noise.select_points(used), given[used], replicated[used])
        if pipeline and split.is_conditional:
            for member in entries:
                if member.like_name in points.likelihood[replicated]:
                    self._check_outside_posterior(block, member)
        return replace(discovered, entries=entries), likelihoods.data[used], split

    def _check_outside_posterior(self, block: Any, entries: BlockEntries) -> None:
        """Raise PPDError if a likelihood with the replicated points also joins the posterior.

        The sampler would then fit the points that it is meant to predict. That is allowed only if
        no other likelihood could hold the given points, and no sampler explores the posterior.
        """
        name, listed = entries.like_name, self._posterior_names
        if listed is not None and name not in listed:
            return

        def could_hold_given_points(other: str) -> bool:
            if other == name or not block.has_value(DATA_VECTOR_SECTION, f"{other}_chi2"):
                return False
            if listed is None:
                return True
            key = DATA_VECTOR_SECTION, f"{other}_data"
            has_data = other in listed and block.has_value(*key)
            return bool(has_data and np.isin(block[key], entries.data).all())

        names = [key.removesuffix("_like") for _, key in block.keys("likelihoods")]
        others = " ".join(filter(could_hold_given_points, names))
        if others or set(self.host.samplers) - _NON_POSTERIOR_SAMPLERS:
            advice = "" if others else ", with a first 2pt_like for the given points alone"
            raise PPDError(
                f"The likelihood '{name}' holds the replicated points and joins the posterior. "
                f"List only the others in [pipeline], as in 'likelihoods = {others or '2pt'}'"
                f"{advice}."
            )


def setup(options: Any) -> ReplicaWriter:
    """Read the module's options. CosmoSIS calls this once, before any sampler runs."""
    return ReplicaWriter(options)


def execute(block: Any, writer: ReplicaWriter) -> int:
    """Write a replica and its statistics to the `ppd` section of one sample's block."""
    try:
        writer.write_replica(block)
    except PPDError as error:
        writer.host.stop_run(error)
    return 0
