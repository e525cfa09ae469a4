"""How much of a text a model gives back, and whether that is little enough."""
