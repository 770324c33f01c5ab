"""The `focal` command. Commands import their heavy dependencies only when they run."""
