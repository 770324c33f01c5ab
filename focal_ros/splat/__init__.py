"""Gaussian-splat scenes: loading, rendering and collision checks."""
