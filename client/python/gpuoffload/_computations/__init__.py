"""Builds the requests for reductions, histograms, quantiles, searches and selections."""
