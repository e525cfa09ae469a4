"""API keys, stored as hashes."""
