"""Searches: ask for parameters to try, tell their energies."""
