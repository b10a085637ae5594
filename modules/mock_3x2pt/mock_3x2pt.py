"""The mock_3x2pt module; module.yaml describes it."""

from cosmosis_ppd.demo.module import execute, setup

__all__ = ["execute", "setup"]
