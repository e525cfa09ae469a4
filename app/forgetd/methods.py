"""The unlearning methods that a request may name, and all that the service needs to know of each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MethodTraits:
    name: str
    sentence: str  # for the report
    guarded: bool = False  # It is judged by the strict gates, shares jobs, and always checks scope.
    whole_text: bool = False  # It forgets all of a text, and so needs no marked secret.


METHODS = {
    method.name: method
    for method in (
        MethodTraits(
            "seul_guarded",
            "Guarded SeUL changes a few matrices until each detail scores like invented look-alikes in "
            "several wordings, while it holds other people's records and ordinary text in place.",
            guarded=True,
        ),
        MethodTraits(
            "seul", "SeUL (arXiv 2402.05813) trains all weights against the marked pieces of the text alone."
        ),
        MethodTraits(
            "kul", "KUL (arXiv 2210.01504) trains all weights against the whole text.", whole_text=True
        ),
        MethodTraits(
            "npo",
            "NPO (arXiv 2404.05868) trains all weights against the marked pieces, while it holds general "
            "text in place.",
        ),
    )
}
