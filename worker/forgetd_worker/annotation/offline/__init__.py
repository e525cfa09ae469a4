"""The `offline` strategy: the paper's two passes of a language model over the text."""
