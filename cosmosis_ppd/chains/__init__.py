"""Reading the chains that CosmoSIS writes, and writing derived ones."""
