name: mock_3x2pt
version: 0.1.0
purpose: A toy 3x2pt theory and Gaussian likelihood, for the cosmosis-ppd demo
interface: mock_3x2pt.py
attribution: [cosmosis-ppd]
explanation: |
    Not a cosmological prediction. It takes the data_file, data_sets, angle_range_*, cut_*,
    like_name and likelihood_only options of 2pt_like, and writes the same entries.
