"""The `active_vision` node."""
