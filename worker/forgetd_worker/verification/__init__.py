"""Metrics, attacks and gates. They judge every method, and import none."""
