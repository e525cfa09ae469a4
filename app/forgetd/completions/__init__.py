"""OpenAI-compatible completions: their bodies, and finding an inference process to answer them."""
