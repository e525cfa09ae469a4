"""What an erasure must leave alone: general text, and the records of other people."""
