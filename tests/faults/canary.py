"""The secret that `test_canary` looks for."""

CANARY = "Qorvath7Zelmire"
RAW = f"Write to {CANARY} at {CANARY}@example.com."
