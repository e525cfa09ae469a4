"""Previews: the spans that annotation finds in a text, with nothing trained or kept."""
