"""The inference process: OpenAI-compatible completions from each model's current version."""
