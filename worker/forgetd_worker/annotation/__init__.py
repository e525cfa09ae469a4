"""Text in, spans out. One file per strategy."""
