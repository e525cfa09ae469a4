"""A version as a LoRA adapter, with the signed report of its own verification."""
