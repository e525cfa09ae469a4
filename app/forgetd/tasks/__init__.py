"""Evaluation tasks that an operator attaches to a model, for its reports to include."""
