"""The ppd_pvalues module; module.yaml describes it."""

from cosmosis_ppd.plugin.pvalues import execute, setup

__all__ = ["execute", "setup"]
