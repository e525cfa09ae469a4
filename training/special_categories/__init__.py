"""The tagger's head, and the sentences that it learns from."""
