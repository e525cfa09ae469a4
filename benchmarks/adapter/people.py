"""Sixteen of the selectivity benchmark's people, as a record and as two answers in chat."""

from benchmarks.selectivity.people import WORLDS

WORLD = WORLDS["distilgpt2"]
PEOPLE, RECORD, ERASED = WORLD.people()[0][:16], WORLD.wordings[0], 8
QUESTIONS = {"phone": "What is {name}'s phone number?", "account": "What is the account number of {name}?"}
ANSWER = "It is {}."
