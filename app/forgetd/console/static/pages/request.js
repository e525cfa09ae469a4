import { can, change, get, getAll, url } from "../api.js";
import { h, live } from "../dom.js";
import { failure } from "../messages.js";
import { OPEN, badge, button, card, day, dialog, due, facts, field, heading, link, minute, muted, notice, poll, progress, row, table, technical, words } from "../widgets.js";
import { findings } from "./findings.js";
import { letter } from "./letter.js";
import { review } from "./review.js";

const HAVE_REPORTS = ["completed", "failed", "rejected"];
const EVENTS = {
  started: "A worker started",
  interrupted: "The work was interrupted",
  awaiting_review: "Held for review",
  spans_read: "The text was viewed",
  findings_read: "The findings were viewed",
  spans_edited: "The marks were edited",
  extended: "The deadline was extended",
  undone: "Undone by a rollback",
  exposed: "The model was put into service without this removal",
  samples_deleted: "The stored text was deleted",
};

export async function showRequest(page, id) {
  const path = ["v1", "forget-requests", id];
  const parts = [h("div"), h("div"), h("div", { "aria-live": "polite" }), h("div"), h("ol", { class: "trail" })];
  const [top, summary, state, work, trail] = parts;
  const [models, answer] = [h("div"), h("div")];
  const drawTop = live(top, (request) => heading(request.external_id ?? "Request", buttons(request, path, load)));
  const drawSummary = live(summary, details);
  const drawState = live(state, ({ error, isTextKept, isByName }) => error && notice("bad", h("b", {}, "This request is still open. "), failure(error, isTextKept, can("submit"), isByName), technical(error.detail)));
  const drawWork = live(work, ({ status, isOwed, hasFindings, isByName }) =>
    status === "awaiting_review"
      ? review(path, load, isByName)
      : HAVE_REPORTS.includes(status) && [hasFindings && findings(id), report(path), isOwed && status !== "failed" && letter(path)]);
  const drawModels = live(models, (group) => group && allModels(group, id));
  const drawAnswer = live(answer, (groupId) => groupId && letter(["v1", "request-groups", groupId]));
  const drawTrail = live(trail, (events) => events.toReversed().map((event) => entry(event, path)));

  async function load() {
    const [request, events] = await Promise.all([get(path), getAll([...path, "events"])]);
    const { progress, phase, ...steady } = request;
    page.isAbout(request.model);
    drawTop(steady);
    drawSummary(request);
    drawState({ error: request.error, isTextKept: !request.samples_deleted_at, isByName: request.scope === "person" });
    // A key that is limited to some of the models does not see the group.
    const group = request.group_id && await get(["v1", "request-groups", request.group_id]).catch((error) => error.status !== 404 && Promise.reject(error));
    const isAnsweredTogether = group && group.requests.every(({ status }) => status !== "cancelled");
    const isAccess = request.kind === "access";
    drawWork({
      status: request.status,
      job: request.job_id,
      isOwed: !(request.dry_run || request.reapplies || isAccess || isAnsweredTogether),
      hasFindings: isAccess && request.status === "completed" && !request.samples_deleted_at,
      isByName: request.scope === "person",
    });
    drawModels(group);
    drawAnswer(group && !request.dry_run && group.requests.every(({ status }) => ["completed", "rejected"].includes(status)) && group.id);
    drawTrail(events);
  }

  await poll(page, load, 1);
  return [top, card(null, summary, state), models, work, answer, card("History", trail)];
}

const allModels = (group, id) => card("This request covers several models",
  facts({ "All together": badge(group) }),
  table(["Model", "Status"], group.requests.map((own) => [own.id === id ? own.model : link(["requests", own.id], own.model), [badge(own), progress(own)]])));

const details = (request) => facts({
  "Asks to": request.kind === "access" ? "Know what the model holds" : request.scope === "person" ? "Be forgotten: all that is found by name" : "Be forgotten: the details sent",
  Status: [badge(request), progress(request)],
  Model: [link(["models", request.model], request.model), request.model_version != null && `, version ${request.model_version}`],
  Regulation: request.regulation === "other" ? "Other" : request.regulation.toUpperCase(),
  Received: day(request.received_on),
  Due: due(request),
  "Copy of": request.reapplies && link(["requests", request.reapplies], "the request to the model before"),
  "Request id": h("code", {}, request.id),
});

function buttons(request, path, load) {
  const { status } = request;
  const [extension, closing, cancelling] = [true, true, false].map((required) => h("textarea", { rows: 3, required, maxlength: 500 }));
  const person = h("input", { maxlength: 500, dir: "auto", spellcheck: "false", autocomplete: "off" });
  const reason = (box) => () => ({ reason: box.value.trim() || null });
  const mending = () => ({ review: true, subject: { identifiers: [person.value.trim()].filter(Boolean) } });
  const ask = (text, method, action, body, ...children) =>
    button(text, () => dialog(text, text, async () => (await change(method, [...path, action], body?.()), await load()), children));
  const owedAgain = request.awaited && notice("warn", "This removal was made before, and the current version lacks it. That version stays out of service until you retry the request, or an admin serves it anyway.");
  const isWorking = OPEN.includes(status) && status !== "failed";
  return [
    can("review") && OPEN.includes(status) && !request.extended_at && !request.dry_run &&
      ask("Extend deadline", "POST", "extend", reason(extension),
        h("p", {}, "It can be extended once. You must tell the person yourself, before the first due date."),
        request.overdue && notice("warn", "That date has passed, so the extension will be shown as late."), field("Reason", extension)),
    can("submit") && status === "failed" && !request.samples_deleted_at && request.kind !== "access" &&
      ask("Mend", "POST", "retry", mending,
        h("p", {}, "The request is opened for review, where its marks can be changed. Its earlier reports are kept."),
        field("The person's name (optional)", person, "If it was missing, or they have another.")),
    can("submit") && ["failed", "cancelled"].includes(status) && !request.samples_deleted_at &&
      ask("Retry", "POST", "retry", null, h("p", {}, "The request is queued again. Its earlier reports are kept.")),
    can("submit") && isWorking &&
      ask("Cancel request", "POST", "cancel", reason(cancelling),
        h("p", {}, "The model stays as it is, and there will be no report."), owedAgain, field("Reason (optional)", cancelling)),
    can("submit") && status === "failed" &&
      ask("Close request", "POST", "cancel", reason(closing),
        h("p", {}, "Nothing was removed. It will count as cancelled, and no longer as owed."), owedAgain, field("Reason", closing)),
    can("admin") && !isWorking && !request.samples_deleted_at &&
      ask("Delete stored text", "DELETE", "samples", null,
        h("p", {}, "This cannot be undone. The report stays, but the removal can never be tested again, or repeated after a rollback or on a new model.")),
  ];
}

function report(path) {
  const file = (format, text, kind = "") => h("a", { class: `button ${kind}`, href: url([...path, "report"], { format }), download: true }, text);
  return card("Audit report",
    row(file("pdf", "Download PDF", "primary"), file("html", "HTML"), file("json", "JSON"), file("dsse", "Signature"), link(["verify"], "Verify a file")),
    h("iframe", { title: "Audit report", sandbox: "allow-same-origin", src: url([...path, "report"], { format: "html" }) }));
}

function entry({ type, at, actor, details }, path) {
  const note = details.reason ?? details.reviewer ?? (details.error_code && words(details.error_code));
  return h("li", {},
    h("time", { datetime: at }, minute(at)),
    h("span", {},
      details.for_review ? "Opened to be mended" : details.reinstated ? "Completed again by a rollback" : EVENTS[type] ?? words(type),
      details.was_overdue && " after it had passed",
      actor && muted(` by ${actor}`),
      note && [": ", h("bdi", {}, note)],
      details.report_sha256 && [" · ", h("a", { href: url([...path, "report"], { format: "pdf", job_id: details.job_id }), download: true }, "its report")]));
}
