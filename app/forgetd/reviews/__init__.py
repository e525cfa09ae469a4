"""Reviews: a person reads and edits a request's spans, then approves or rejects it."""
