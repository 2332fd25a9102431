"""The manifold-mapping benchmark: M3Classifier against tuned peers, and what each of its parts adds."""
