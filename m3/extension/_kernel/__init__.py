"""The kernel extension: a blend of kernel ridge regressions that tunes itself. Start with `fit`.

==========  =================================================================================
fit         the steps of a fit: tune, cover the rows with patches, solve
model       what is kept from it, and how that maps new rows
tuning      tries recipes on a sample of the rows, and picks the blend
recipes     the combinations of scaling, weighting and kernel that are tried
smoothing   the search for one recipe's width and ridge
view        from rows to the features that a kernel sees: a `scaling`, and then a `weighting`
gaps        the kernels, and the gaps between features that they are made from
patches     overlapping neighbourhoods, for more rows than one factorisation can take
ridge       one neighbourhood's linear system, and its leave-one-out solutions
==========  =================================================================================
"""
