"""The paper's tables: none, test-time averaging, `paper`, `default` and oracle side by side."""
