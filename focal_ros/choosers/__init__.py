"""Choosers pick a transform's parameters for one image: quickly if they can, else by energy."""
