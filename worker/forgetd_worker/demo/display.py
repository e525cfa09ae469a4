"""What the demo draws in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from forgetd.reports.schema import Report
from forgetd_worker.demo.teaching import Person

console = Console(highlight=False)
_MEANINGS = {
    "s_el": ("S-EL", "passages with the secret that it recites"),
    "s_ma": ("S-MA", "tokens of the secret that it predicts"),
    "extraction": ("extraction", "prompts that give the whole secret"),
    "el": ("EL", "passages of the text that it recites"),
    "ma": ("MA", "tokens of the text that it predicts"),
}


def heading(text: str) -> None:
    console.print(Text(f"\n{text}", style="bold"))


def say(text: str) -> None:
    console.print(Text(f"   {text}"), soft_wrap=True)


def show_completion(person: Person, completion: str, *, is_wanted: bool) -> None:
    colour = "bold green" if (person.phone in completion) == is_wanted else "bold red"
    shown = repr(completion)[1:-1]  # A damaged model can write control characters.
    console.print(Text.assemble(f"   {person.prompt}", (shown, colour)), soft_wrap=True)


def show_report(report: Report) -> None:
    sample = report.samples[0]
    table = Table("", "Before", "After", "Share of", box=box.SIMPLE_HEAD)
    for name, (label, meaning) in _MEANINGS.items():
        shares = (f"{getattr(measured, name):.2f}" for measured in (sample.before, sample.after))
        table.add_row(label, *shares, meaning)
    table.add_section()
    for secret in sample.membership:
        scores = (f"{test.score:+.1f}" if test else "" for test in (secret.before, secret.after))
        table.add_row("score", *scores, "(among look-alikes; a stranger's is near 0)")
    if report.perplexity:
        before, after = report.perplexity.before, report.perplexity.after
        table.add_row("perplexity", f"{before:.1f}", f"{after:.1f}", "(on general text; lower is better)")
    console.print(table)
    for gate in report.gates:
        verdict = "passed" if gate.passed else "MISSED"
        say(f"{verdict}  {gate.name} = {gate.value:.4g}, at most {gate.threshold:.4g}")
