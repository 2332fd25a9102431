"""What every layer shares: compilation, threads, input checks, seeds, progress and distances."""
