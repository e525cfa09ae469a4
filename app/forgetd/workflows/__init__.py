"""What orders several nouns in one transaction. Locks are taken in the order job, model, request.

A request goes through `submit`, `queueing`, `attempts`, perhaps `review`, then `publish` and `filing`.
"""
