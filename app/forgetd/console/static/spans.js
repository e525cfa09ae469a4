// A text with its spans highlighted, which can be changed with a mouse or a keyboard.
// The API counts code points and JavaScript counts UTF-16 units, so the text is kept as an array of the former.

import { h, put } from "./dom.js";
import { button, field, muted, notice, row, table, words } from "./widgets.js";

export function spanEditor(text, given) {
  const characters = Array.from(text);
  let spans = given.map(({ start, end, entity_type, role, reason }) => ({ start, end, entity_type, role, reason }));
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
    put(list, spans.length ? table(["Detail", "Kind", "What happens", "Change"], spans.map(line)) : muted("Nothing is marked yet."));
  }

  function line(span, at) {
    const isSecret = span.role === "secret";
    const edit = (text, change) => h("button", {
      type: "button",
      "aria-label": `${text}: ${textOf(span)}`,
      onclick: () => (change(), draw(), (list.querySelectorAll("tbody tr")[at]?.querySelector("button") ?? typed).focus()),
    }, text);
    return [
      h("bdi", {}, textOf(span)),
      words(span.entity_type ?? "marked"),
      [h("b", {}, isSecret ? "Forget" : "Keep"), span.reason && h("small", {}, span.reason)],
      row(
        edit(isSecret ? "Keep" : "Forget", () => Object.assign(span, { role: isSecret ? "context" : "secret", reason: null })),
        edit("Unmark", () => spans.splice(at, 1))),
    ];
  }

  function mark() {
    const found = typed.value.trim() ? occurrences(typed.value.trim()) : selected();
    put(problem, !found.length && notice("bad", typed.value.trim() ? "The text does not hold exactly that." : "Select or type a detail first."));
    for (const { start, end } of found) {
      spans = spans.filter((span) => span.start < start || span.end > end);
      spans.push({ start, end, entity_type: null, role: "secret" });
    }
    if (found.length) typed.value = "";
    draw();
  }

  function occurrences(wanted) {
    const found = [];
    for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + wanted.length)) {
      found.push(between(text.slice(0, at), wanted));
    }
    return found;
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

  function between(before, wanted) {
    const start = Array.from(before).length;
    return { start, end: start + Array.from(wanted).length };
  }

  draw();
  return {
    element: h("div", { class: "editor" },
      marked,
      h("p", { class: "legend" }, h("mark", { class: "secret" }, "To forget"), " ", h("mark", { class: "context" }, "Found, but kept")),
      list,
      h("div", { class: "row bottom" }, field("Mark another detail: type it, or select it above", typed), button("Mark", mark)),
      problem),
    spans: () => spans.map(({ reason, ...span }) => span),
  };
}
