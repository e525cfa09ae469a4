"""Finding what a model holds on a person, from their name alone."""
