"""Many HTTP clients that cost little, since they share their cores with what they measure."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support.deployment import KEY


@dataclass
class Tally:
    statuses: Counter[int] = field(default_factory=Counter)
    locations: list[str] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0.0


def message(path: str, body: bytes | None = None) -> bytes:
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: load\r\nAuthorization: Bearer {KEY}\r\n"
    if body:
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return f"{head}\r\n".encode() + (body or b"")


def swarm(port: int, make: Callable[[int], bytes], calls: int, clients: int = 64) -> Tally:
    """Each client keeps one connection, and sends its next call when the last is answered."""
    tally, numbers = Tally(), iter(range(calls))

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            sent = time.perf_counter()
            writer.write(make(number))
            status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()
            headers = dict(line.split(": ", 1) for line in lines if line)
            await reader.readexactly(int(headers["content-length"]))
            tally.latencies.append(time.perf_counter() - sent)
            tally.statuses[int(status.split()[1])] += 1
            tally.locations += [headers["location"]] if "location" in headers else []
        writer.close()

    async def everyone() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    started = time.perf_counter()
    asyncio.run(everyone())
    tally.seconds = time.perf_counter() - started
    return tally
