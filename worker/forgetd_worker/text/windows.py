"""Cutting a long text into the stretches that are measured."""

from collections.abc import Sequence

LONGEST_WHOLE = 256
WINDOW = 200


def plan_windows(
    length: int, spans: Sequence[range], size: int, *, cover_all: bool
) -> list[tuple[range, range]]:
    """For each window of at most `size` tokens: all its positions, and those that it answers for.

    The positions before the second range are context, at least a quarter of a window wherever the text has
    that much. Every position of every span is answered for exactly once, and with `cover_all` every other
    position too. A span is divided only if it cannot fit in a window behind that context.
    """
    context = max(size // 4, 1)
    room = size - context
    pieces: list[range] = []
    done = 0
    for span in (*spans, range(length, length)):
        start = max(span.start, done)  # Neighbouring spans can share a token.
        if cover_all:
            pieces += [range(position, position + 1) for position in range(done, start)]
        pieces += [range(first, min(first + room, span.stop)) for first in range(start, span.stop, room)]
        done = max(done, span.stop)
    owned: list[range] = []
    for piece in pieces:
        if owned and piece.stop - max(owned[-1].start - context, 0) <= size:
            owned[-1] = range(owned[-1].start, piece.stop)
        else:
            owned.append(piece)
    ends = [min(max(own.stop, size), length) for own in owned]
    return [(range(max(end - size, 0), end), own) for end, own in zip(ends, owned, strict=True)]
