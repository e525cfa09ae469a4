"""Ways to get a fact that the sample's own prefixes miss. Each gives a check for each request's evidence."""
