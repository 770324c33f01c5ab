"""Fitting the orientation head."""
