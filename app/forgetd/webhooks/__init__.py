"""Standard Webhooks, sent from an outbox."""
