"""Adaptive importance sampling of posteriors on a surrogate (docs/method.md, equation 5).

Start with `sampler.py`. It draws from a `Proposal`, which combines a `Linearisation`, a
`TriangularTransportMap` and a `Mixture`, or from a `LaplaceProposal`. `adaptation.py` fits the
proposals to a posterior, and `modes.py` finds the modes that they lack. The constants in this
package set the sampler's efficiency, and not what it converges to.

Notation
--------
x
    The surrogate's inputs: the transformed parameters, followed by any nugget variables.
y
    The surrogate's outputs: the coefficients of the theory in its principal components.
b, H
    The linear coefficient and the Hessian in ln L = b·y − yᵀHy/2 + constant. The data enter only
    through b.
T, β
    The test statistic of equation 1, and the tilting parameter of a factor exp(−βT/2).
ESS
    The effective sample size (Σw)²/Σw² of the weights w (Kish 1965).

A shape names its axes: "parameter" runs over x, "coefficient" over y, and "vector" over a batch of
data vectors, whose posteriors are sampled together.
"""
