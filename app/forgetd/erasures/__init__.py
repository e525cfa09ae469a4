"""The erasures that a model's versions have applied, kept so that later versions can test them again."""
