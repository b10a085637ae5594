"""The tests of a scan, which refit the fiducial chain without one part of its points each."""

from dataclasses import replace

from ..config.scan import list_scan_splits
from ..config.schema import TestConfig
from ..exceptions import PPDError, add_error_context
from ..validation.candidates import get_allowed_points
from ..validation.checks import confirm_selections
from ..validation.inputs import Inputs
from ..validation.resolve import resolve_test
from ..validation.resolved_test import ResolvedTest


def resolve_scan_tests(fiducial_config: TestConfig, inputs: Inputs) -> list[ResolvedTest]:
    """Return a refit for each split of the points that the fiducial chain was fitted to."""
    if inputs.options.method != "auto":
        raise PPDError("scan = T needs method = auto in [ppd].")
    given = "" if fiducial_config.refit else fiducial_config.given
    base = replace(fiducial_config, given=given, replicate="", subsets=(), drop="", refit=False)
    with add_error_context("scan"):
        fit = resolve_test(replace(base, name=inputs.get_attributed_test(fiducial_config)), inputs)
    (fit,) = confirm_selections([fit], inputs)

    base = replace(base, given="", replicate="all", refit=True, is_from_scan=True)
    scanned = fit.fitted & get_allowed_points(inputs, base)
    tests = []
    for name, mask in list_scan_splits(fit.likelihoods.points, scanned).items():
        with add_error_context(name):
            if any(config.name.lower() == name.lower() for config in inputs.config.all_tests):
                raise PPDError("The scan needs this name. Rename your test.")
            config = replace(base, name=name)
            tests.append(resolve_test(config, inputs, selection=fit.selection, replicated=mask))
    return tests
