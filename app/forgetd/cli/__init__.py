"""The `forgetd` command."""
