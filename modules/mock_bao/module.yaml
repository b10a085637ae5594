name: mock_bao
version: 0.1.0
purpose: Toy BAO distances and their Gaussian likelihood, for the cosmosis-ppd demo
interface: mock_bao.py
attribution: [cosmosis-ppd]
explanation: |
    The comoving distance in a flat universe, in Hubble distances. The columns of data_file are
    the redshift, the distance and its error.
