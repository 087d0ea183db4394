"""Text environments: the contract, the registry, and the Xent games."""
