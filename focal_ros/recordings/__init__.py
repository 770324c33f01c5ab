"""Canonicalizing what is on disk: photos, videos and bags."""
