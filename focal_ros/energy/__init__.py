"""Energies: a batch of images in, one score each out. Lower is more typical."""
