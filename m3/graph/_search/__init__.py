"""The structures behind the neighbour search. Each fills shortlists, which are then ranked exactly."""
