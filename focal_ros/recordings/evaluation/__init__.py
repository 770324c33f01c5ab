"""Whether the canonicalizer helps a detector on a recording: `focal evaluate`."""
