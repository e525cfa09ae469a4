"""Erasing people from a chat model, by texts that it never saw."""
