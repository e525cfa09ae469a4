// Editing and approving the spans of a request that waits for a person.

import { can, change, get } from "../api.js";
import { h, put } from "../dom.js";
import { spanEditor } from "../spans.js";
import { actions, button, card, dialog, field, loading, notice, row } from "../widgets.js";

const NAMESAKES = "The model was searched for this name. Unmark anything that belongs to someone else with the same name.";

export function review(path, reload, isByName) {
  if (!can("review")) return notice("warn", "This request waits for someone whose key allows reviewing.");
  const body = h("div");
  const open = () => {
    put(body, loading());
    get([...path, "spans"]).then(
      (view) => put(body, editors(view, path, reload, open)),
      (error) => put(body, notice("bad", error.message), button("Try again", open)),
    );
  };
  open();
  return card("Review what will be forgotten", isByName && h("p", {}, NAMESAKES), body);
}

function editors(view, path, reload, reopen) {
  const own = view.samples.map(({ text, spans }) => spanEditor(text, spans));
  const [name, { element, run }] = [h("input", { maxlength: 500, autocomplete: "name" }), actions()];
  let { revision } = view; // The service refuses a decision on marks that someone else has changed since.
  const save = async () => {
    const samples = own.map((editor, index) => ({ index, spans: editor.spans() }));
    ({ revision } = await change("PUT", [...path, "spans"], { samples, revision }));
  };
  const decide = async (verdict, more) => {
    await change("POST", [...path, verdict], { reviewer: name.value.trim() || null, revision, ...more });
    await reload();
  };
  const reason = h("textarea", { rows: 3, maxlength: 500 });
  const reject = () => dialog("Reject request", "Reject request", () => decide("reject", { reason: reason.value.trim() || null }),
    h("p", {}, "This is final. The model stays as it is."), field("Reason (optional)", reason));
  return [
    view.notes.map((note) => notice("warn", note)),
    own.map((editor, index) => [own.length > 1 && h("h3", {}, `Text ${index + 1} of ${own.length}`), editor.element]),
    field("Your name, for the report (optional)", name),
    element,
    row(
      button("Approve", run(async () => (await save(), await decide("approve"))), "primary"),
      button("Save marks", run(save)),
      button("Load saved marks", reopen),
      button("Reject", reject, "danger")),
  ];
}
