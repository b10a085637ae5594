"""The mock_bao module; module.yaml describes it."""

from cosmosis_ppd.demo.bao import MockBao

setup, execute, cleanup = MockBao.build_module()
