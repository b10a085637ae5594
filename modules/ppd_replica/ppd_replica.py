"""The ppd_replica module; module.yaml describes it."""

from cosmosis_ppd.plugin.replica import execute, setup

__all__ = ["execute", "setup"]
