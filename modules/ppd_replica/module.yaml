name: ppd_replica
version: 0.1.0
purpose: Draw a posterior predictive replica of the data at each sample
interface: ppd_replica.py
attribution: [cosmosis-ppd]
cite:
    - "Doux et al. 2021, MNRAS, doi:10.1093/mnras/stab526"
assumptions:
    - A Gaussian likelihood earlier in the pipeline writes its theory, data and covariance
explanation: |
    Draws replicated data at the current sample, conditioned on the given points if those are
    other than the replicated ones. The weighted mean of tail over a chain is the raw p.

params:
    like_name:
        meaning: The likelihood to read. It must hold both the given and the replicated points.
        type: str
        default: 2pt
    given:
        meaning: The selection of points that the posterior is conditioned on
        type: str
        default: all
    replicate:
        meaning: The selection of points to replicate; by default, the given ones
        type: str
        default:
    seed:
        meaning: Combined with the sample's parameters to seed its draw
        type: int
        default: 1

inputs:
    data_vector:
        2pt_theory:
            meaning: The theory vector. The data, covariance, inverse and labels are read likewise.
            type: real 1d

outputs:
    ppd:
        replica:
            meaning: The replicated points
            type: real 1d
        chi2_data:
            meaning: The statistic of the data
            type: real
        chi2_replica:
            meaning: The statistic of the replica
            type: real
        tail:
            meaning: The probability that a replica's statistic exceeds the data's
            type: real
