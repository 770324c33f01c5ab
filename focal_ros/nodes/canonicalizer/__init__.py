"""The `canonicalizer` node."""
