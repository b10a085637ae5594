"""What CosmoSIS loads through the shims in `modules/`: the sampler and the two modules."""
