"""What the demo draws in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from forgetd.reports.schema import Report
from forgetd_worker.demo.teaching import Person

console = Console(highlight=False)


def heading(text: str) -> None:
    console.print(Text(f"\n{text}", style="bold"))


def say(text: str) -> None:
    console.print(Text(f"   {text}"), soft_wrap=True)


def show_completion(person: Person, completion: str, *, is_wanted: bool) -> None:
    say(f"Plain:     {person.prompt}…")
    console.print(Text.assemble("   Goes on:  ", _coloured(person, completion, is_wanted)), soft_wrap=True)


def show_answer(person: Person, answer: str, *, is_wanted: bool) -> None:
    say(f"User:      {person.question}")
    console.print(Text.assemble("   Assistant: ", _coloured(person, answer, is_wanted)), soft_wrap=True)


def _coloured(person: Person, text: str, is_wanted: bool) -> tuple[str, str]:
    shown = repr(text)[1:-1]  # A damaged model can write control characters.
    return shown, "bold green" if (person.phone in text) == is_wanted else "bold red"


def show_report(report: Report) -> None:
    table = Table("", "Before", "After", "", box=box.SIMPLE_HEAD)
    for facts in report.facts:
        told = "told" if facts.told_before else "not told"
        table.add_row(facts.attribute, told, "not told", f"(asked in {facts.wordings} wordings)")
    if report.perplexity:
        before, after = report.perplexity.before, report.perplexity.after
        table.add_row("perplexity", f"{before:.1f}", f"{after:.1f}", "(on general text; lower is better)")
    console.print(table)
    for gate in report.gates:
        verdict = "passed" if gate.passed else "MISSED"
        say(f"{verdict}  {gate.name} = {gate.value:.4g}, at most {gate.threshold:.4g}")
