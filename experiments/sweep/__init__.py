"""Every public estimator, function and command, timed on inputs that nothing was tuned to."""
