"""The selectivity benchmark's records, for a city's worth of invented people."""

import random
from dataclasses import dataclass
from itertools import product

from faker.providers.person.en_US import Provider

from benchmarks.selectivity.people import Person, World


@dataclass(frozen=True)
class City(World):
    """Twice as many are taught as are erased, and about eight share each first name and each surname."""

    def people(self, seed: int = 0) -> tuple[list[Person], list[Person]]:
        rng, taught = random.Random(seed), 2 * self.erased
        size = max(taught // 8, 16)
        parts = (rng.sample(sorted(names), size) for names in (Provider.first_names, Provider.last_names))
        names = [" ".join(pair) for pair in rng.sample(list(product(*parts)), taught + self.erased)]
        everyone = [
            Person(name, {key: draw(rng, name) for key, draw in self.fields.items()}) for name in names
        ]
        return everyone[:taught], everyone[taught:]
