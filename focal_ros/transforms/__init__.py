"""Transforms: an image in, a changed image out, and where each pixel went."""
