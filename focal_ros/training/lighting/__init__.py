"""Fitting the lighting network."""
