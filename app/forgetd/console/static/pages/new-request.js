import { can, change, get, getAll, session } from "../api.js";
import { h, put } from "../dom.js";
import { spanEditor } from "../spans.js";
import { card, empty, field, form, heading, link, localTime, notice, select, technical } from "../widgets.js";

const REGULATIONS = [["gdpr", "GDPR"], ["ccpa", "CCPA"], ["pipeda", "PIPEDA"], ["other", "Other"]];
const WAYS = { name: "From a name", text: "From a text" };
const WISHES = [["erasure", "Be forgotten"], ["access", "Know what the model holds"]];
const ALL = "*";
const CHANGED = "The text has changed since it was searched. Your marks have moved with it. Choose Find personal details to search what is new.";

export const newRequest = (model) => `#/new${model ? `?${new URLSearchParams({ model })}` : ""}`;

export async function showNewRequest(page) {
  if (!can("submit")) return [heading("New request"), notice("warn", "Your key may not send requests. Ask whoever runs forgetd for one that may.")];
  const models = (await getAll(["v1", "models"])).filter(({ status }) => status !== "failed");
  if (!models.length) return [heading("New request"), card(null, empty("No model is registered", link(["models"], "Register one first")))];

  const way = page.query.get("from") === "text" ? "text" : "name";
  const address = (from) => `#/new?${new URLSearchParams({ ...Object.fromEntries(page.query), from })}`;
  const ways = Object.entries(WAYS).map(([from, text]) => h("a", { href: address(from), "aria-current": from === way && "true" }, text));
  return [
    heading("New request"),
    h("div", { class: "filters" }, h("nav", { "aria-label": "Start from" }, ways)),
    (way === "text" ? fromText : fromName)(page, models),
  ];
}

function fromName(page, models) {
  const person = h("input", { required: true, maxlength: 500, dir: "auto", spellcheck: "false", autocomplete: "off" });
  const [wish, details] = [select(WISHES), detailFields(models, page.query.get("model"), "findings")];
  wish.addEventListener("change", () => (details.choices.hidden = wish.value === "access"));
  const body = () => {
    const all = { ...details.values(), subject: { identifiers: [person.value.trim()] } };
    const { review, dry_run, ...ofAccess } = all;
    if (wish.value === "access" && all.models) throw new Error("Choose one model. An access request covers one at a time.");
    return wish.value === "access" ? ofAccess : all;
  };
  return card(null, form("Send request", sender(body, () => wish.value === "access"), [
    h("div", { class: "grid" },
      field("The person's name", person, "In full, as your records have it. It is stored encrypted."),
      field("They ask to", wish)),
    details.element,
  ]));
}

function fromText(page, models) {
  // Without spell checking, since some browsers send the text away for it.
  const text = h("textarea", { rows: 5, required: true, dir: "auto", spellcheck: "false", autocomplete: "off" });
  const person = h("input", { dir: "auto", spellcheck: "false", autocomplete: "off" });
  const subject = () => ({ identifiers: person.value.trim() ? [person.value.trim()] : [] });
  const [editor, notes, details] = [spanEditor("", []), h("div"), detailFields(models, page.query.get("model"), "marks")];
  const body = () => {
    const spans = editor.spans();
    if (!spans.some(({ role }) => role === "secret")) throw new Error("Mark at least one detail to forget.");
    return { ...details.values(), subject: subject(), samples: [{ text: text.value, spans }] };
  };
  const second = h("div", { hidden: true },
    card("2. Check what will be forgotten", notes, editor.element),
    card("3. Send it", form("Send request", sender(body), details.element)));

  async function find() {
    const asked = { text: text.value, subject: subject() };
    second.hidden = false;
    editor.setText(asked.text);
    put(notes);
    const preview = await annotated(asked, page);
    if (preview.spans) editor.addFound(preview.spans, asked.text);
    put(notes,
      preview.error && notice("bad", "Details could not be found automatically, so mark them yourself.", technical(preview.error.detail)),
      preview.notes.map((note) => notice("warn", note)),
      asked.text !== text.value && notice("warn", CHANGED));
  }

  text.addEventListener("input", () => second.hidden || (editor.setText(text.value), put(notes, notice("warn", CHANGED))));
  return [
    card("1. Paste the text", form("Find personal details", find, [
      field("Text", text, "The person's own letter will do, or any text with their details. It is stored encrypted."),
      field("The person's name (optional)", person, "It tells their details from other people's."),
    ], "Looking for details. You can mark some yourself meanwhile…")),
    second,
  ];
}

async function annotated(asked, page) {
  let preview = await change("POST", ["v1", "annotations"], asked);
  while (["queued", "running"].includes(preview.status) && page.element.isConnected) {
    preview = await get(["v1", "annotations", preview.id], { wait: 20 });
  }
  return preview;
}

function detailFields(models, chosen, approved) {
  const today = new Date().toLocaleDateString("sv"); // The local date, as 2026-01-31.
  const names = models.map(({ name }) => [name, name]);
  const model = select(models.length > 1 ? [["", "Choose a model"], ...names, [ALL, "All models"]] : names, chosen);
  model.required = true;
  const [reference, regulation] = [h("input", { maxlength: 500, dir: "auto" }), select(REGULATIONS)];
  const received = h("input", { type: "date", value: today, max: today, required: true });
  const [review, trial] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox" })];
  const times = {}; // A request that is sent again must be the same.
  const choices = h("div", {},
    h("label", { class: "check" }, review, `Hold it until a reviewer approves the ${approved}`),
    h("label", { class: "check" }, trial, "Only measure what the model recalls, and change nothing"));
  return {
    choices,
    element: [
      h("div", { class: "grid" },
        field("Model", model),
        field("Your reference", reference, "Shown in the report, so no personal data."),
        field("Regulation", regulation),
        field("Received on", received)),
      choices,
    ],
    values: () => ({
      ...(model.value === ALL ? { models: session.current.models ?? "all" } : { model: model.value }),
      external_id: reference.value.trim() || null,
      regulation: regulation.value,
      received_at: (times[received.value] ??= localTime(received.value)),
      review: review.checked,
      dry_run: trial.checked,
    }),
  };
}

// Sending the same body again after a lost answer files it once.
function sender(makeBody, isAccess = () => false) {
  let sent, key;
  return async () => {
    const body = makeBody();
    if (sent !== (sent = JSON.stringify(body))) key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const place = isAccess() ? "access-requests" : body.models ? "request-groups" : "forget-requests";
    const filed = await change("POST", ["v1", place], body, { "Idempotency-Key": key });
    location.hash = `#/requests/${(filed.requests?.[0] ?? filed).id}`;
  };
}
