"""What a workload can be put in: from a mount to a whole guest."""
