"""The eigensolver: filtered block iteration where gaps are wide, multigrid LOBPCG where they are tiny."""
