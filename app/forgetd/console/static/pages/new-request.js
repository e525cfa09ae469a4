import { can, change, get, getAll } from "../api.js";
import { h, put } from "../dom.js";
import { spanEditor } from "../spans.js";
import { card, empty, field, form, heading, link, notice, select } from "../widgets.js";

const REGULATIONS = [["gdpr", "GDPR"], ["ccpa", "CCPA"], ["pipeda", "PIPEDA"], ["other", "Other"]];

export async function showNewRequest(page) {
  if (!can("submit")) return [heading("New request"), notice("warn", "Your key may not send requests. It needs the submit scope.")];
  const models = (await getAll(["v1", "models"])).filter(({ status }) => status !== "failed");
  if (!models.length) return [heading("New request"), card(null, empty("No model is registered", link(["models"], "Register one first")))];

  // Without spell checking, since some browsers send the text away for it.
  const text = h("textarea", { rows: 5, required: true, dir: "auto", spellcheck: "false", autocomplete: "off" });
  const person = h("input", { dir: "auto", spellcheck: "false", autocomplete: "off" });
  const subject = () => ({ identifiers: person.value.trim() ? [person.value.trim()] : [] });
  const second = h("div");
  const details = detailFields(models, page.query.get("model"));

  async function find() {
    const asked = { text: text.value, subject: subject() };
    let preview = await change("POST", ["v1", "annotations"], asked);
    while (["queued", "running"].includes(preview.status) && page.element.isConnected) {
      preview = await get(["v1", "annotations", preview.id], { wait: 20 });
    }
    if (asked.text !== text.value) return;
    const editor = spanEditor(asked.text, preview.spans ?? []);
    put(second,
      card("2. Check what will be forgotten",
        preview.error && notice("bad", `Details could not be found automatically, so mark them yourself. ${preview.error.detail}`),
        preview.notes.map((note) => notice("warn", note)),
        editor.element),
      card("3. Send it", form("Send request", sender(asked.text, editor, () => ({ ...details.values(), subject: subject() })), details.element)));
  }

  text.addEventListener("input", () => put(second)); // The marks belong to the text as it was.
  return [
    heading("New request"),
    card("1. Paste the text", form("Find personal details", find, [
      field("Text", text, "As the model saw it in training, or as it gives it out. It is stored encrypted."),
      field("The person's name (optional)", person, "It tells their details from other people's."),
    ], "Looking for details. If the worker is busy with a request, this waits for it…")),
    second,
  ];
}

function detailFields(models, chosen) {
  const today = new Date().toLocaleDateString("sv"); // The local date, as 2026-01-31.
  const model = select(models.map(({ name }) => [name, name]), chosen);
  const [reference, regulation] = [h("input", { maxlength: 500, dir: "auto" }), select(REGULATIONS)];
  const received = h("input", { type: "date", value: today, max: today, required: true });
  const [review, trial] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox" })];
  return {
    element: [
      h("div", { class: "grid" },
        field("Model", model),
        field("Your reference", reference, "Shown in the report, so no personal data."),
        field("Regulation", regulation),
        field("Received on", received)),
      h("label", { class: "check" }, review, "Hold it until a reviewer approves the marks"),
      h("label", { class: "check" }, trial, "Only measure what the model recalls, and change nothing"),
    ],
    values: () => ({
      model: model.value,
      external_id: reference.value.trim() || null,
      regulation: regulation.value,
      received_at: received.value === today ? null : `${received.value}T00:00:00Z`,
      review: review.checked,
      dry_run: trial.checked,
    }),
  };
}

// Sending the same body again after a lost answer files it once.
function sender(text, editor, details) {
  let sent, key;
  return async () => {
    const spans = editor.spans().filter(({ role }) => role === "secret").map(({ role, ...span }) => span);
    if (!spans.length) throw new Error("Mark at least one detail to forget.");
    const body = { ...details(), samples: [{ text, spans }] };
    if (sent !== (sent = JSON.stringify(body))) key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const request = await change("POST", ["v1", "forget-requests"], body, { "Idempotency-Key": key });
    location.hash = `#/requests/${request.id}`;
  };
}
