// A text with its spans highlighted, which can be changed with a mouse or a keyboard.
// The API counts code points and JavaScript counts UTF-16 units, so the text is kept as an array of the former.

import { h, put } from "./dom.js";
import { between, moved, occurrences, withFound } from "./marks.js";
import { button, field, muted, notice, row, table, words } from "./widgets.js";

export function spanEditor(text, given) {
  let characters = Array.from(text);
  let spans = given.map((span) => ({ ...span })); // One that was unmarked has no role, and stays so that it is not found again.
  const shown = () => spans.filter(({ role }) => role);
  const [marked, list, problem] = [h("p", { class: "marked", dir: "auto" }), h("div"), h("div")];
  const typed = h("input", {
    autocomplete: "off",
    spellcheck: "false",
    onkeydown: (event) => event.key === "Enter" && (event.preventDefault(), mark()),
  });
  const textOf = ({ start, end }) => characters.slice(start, end).join("");

  function draw() {
    spans.sort((one, other) => one.start - other.start);
    const roles = characters.map(() => null);
    for (const role of ["context", "secret"]) {
      for (const span of spans) if (span.role === role) roles.fill(role, span.start, span.end);
    }
    const starts = roles.flatMap((role, at) => (at === 0 || role !== roles[at - 1] ? [at] : []));
    put(marked, starts.map((start, at) => {
      const piece = textOf({ start, end: starts[at + 1] });
      return roles[start] ? h("mark", { class: roles[start] }, piece) : piece;
    }));
    put(list, shown().length ? table(["Detail", "Kind", "What happens", "Change"], shown().map(line)) : muted("Nothing is marked yet."));
  }

  function line(span, at) {
    const isSecret = span.role === "secret";
    const why = span.reason ?? (span.source === "caller" && !isSecret && !span.isByHand && "The sender chose to keep it.");
    const set = (role) => () => Object.assign(span, { role, reason: null, isByHand: true });
    const edit = (text, change) => h("button", {
      type: "button",
      "aria-label": `${text}: ${textOf(span)}`,
      onclick: () => (change(), draw(), (list.querySelectorAll("tbody tr")[at]?.querySelector("button") ?? typed).focus()),
    }, text);
    return [
      h("bdi", {}, textOf(span)),
      words(span.entity_type ?? "marked"),
      [h("b", {}, isSecret ? "Forget" : "Keep"), why && h("small", {}, why)],
      row(
        edit(isSecret ? "Keep" : "Forget", set(isSecret ? "context" : "secret")),
        edit("Unmark", set(null))),
    ];
  }

  function mark() {
    const found = typed.value.trim() ? occurrences(characters.join(""), typed.value.trim()) : selected();
    put(problem, !found.length && notice("bad", typed.value.trim() ? "The text does not hold exactly that." : "Select or type a detail first."));
    for (const { start, end } of found) {
      spans = spans.filter((span) => span.start < start || span.end > end);
      spans.push({ start, end, entity_type: null, role: "secret", isByHand: true });
    }
    if (found.length) typed.value = "";
    draw();
  }

  function selected() {
    const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
    if (!range?.intersectsNode(marked)) return [];
    const [inside, before] = [range.cloneRange(), new Range()];
    if (!marked.contains(inside.startContainer)) inside.setStart(marked, 0);
    if (!marked.contains(inside.endContainer)) inside.setEnd(marked, marked.childNodes.length);
    before.setStart(marked, 0);
    before.setEnd(inside.startContainer, inside.startOffset);
    const [chosen, lead] = [String(inside), String(inside).match(/^\s*/)[0]];
    return chosen.trim() ? [between(before + lead, chosen.trim())] : [];
  }

  draw();
  return {
    element: h("div", { class: "editor" },
      marked,
      h("p", { class: "legend" }, h("mark", { class: "secret" }, "To forget"), " ", h("mark", { class: "context" }, "Found, but kept")),
      list,
      h("div", { class: "row bottom" }, field("Mark another detail: type it, or select it above", typed), button("Mark", mark)),
      problem),
    spans: () => shown().map(({ start, end, entity_type, role }) => ({ start, end, entity_type, role })),
    setText(changed) {
      spans = moved(spans, characters, (characters = Array.from(changed)));
      draw();
    },
    addFound(found, searched) {
      spans = withFound(spans, moved(found, Array.from(searched), characters));
      draw();
    },
  };
}
