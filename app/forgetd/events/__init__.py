"""The trail of each request: what happened, when, and by whose key."""
