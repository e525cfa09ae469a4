"""Fetching, loading, running and saving causal language models."""
