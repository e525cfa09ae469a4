"""The web console: static files that call the API, so every rule and scope applies to them too."""
