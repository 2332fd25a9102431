"""SciPy's and scikit-learn's methods, given m3's input checks, size limits and a way to place new rows."""
