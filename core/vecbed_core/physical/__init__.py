"""The physical world: the road, faults, and the links and processors that serve jobs."""
