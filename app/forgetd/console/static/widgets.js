// The parts that several pages share.

import { session } from "./api.js";
import { h, put } from "./dom.js";

const UTC = { timeZone: "UTC", day: "numeric", month: "short", year: "numeric" };
const STATES = {
  queued: ["Queued", "plain"],
  running: ["Running", "busy"],
  awaiting_review: ["Needs review", "warn"],
  unlearned: ["Model changed", "good"],
  not_memorized: ["Nothing to remove", "good"],
  measured: ["Measured only", "plain"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
  rejected: ["Rejected", "plain"],
  preparing: ["Preparing", "busy"],
  ready: ["Ready", "good"],
  leaking: ["Details can be recovered", "bad"],
  nothing_found: ["No attack succeeded", "good"],
  inconclusive: ["Not conclusive", "warn"],
  nothing_tested: ["Nothing to test", "plain"],
};
export const OPEN = ["queued", "running", "awaiting_review", "failed"];
let ids = 0;

export const day = (time) => new Date(time).toLocaleDateString("en-GB", UTC);
export const minute = (time) => `${day(time)}, ${new Date(time).toISOString().slice(11, 16)} UTC`;
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ").toLowerCase();
export const outcomeOf = (outcome) => STATES[outcome][0];
export const link = (parts, ...children) => h("a", { href: `#/${parts.map(encodeURIComponent).join("/")}` }, children);
export const muted = (...children) => h("span", { class: "muted" }, children);
export const loading = (text = "Loading…") => h("p", { class: "loading", role: "status" }, text);
export const notice = (tone, ...children) =>
  h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, children);
export const technical = (text) => h("details", {}, h("summary", {}, "Technical details"), text);
export const requestLink = (id, reference) => link(["requests", id], h("bdi", {}, reference ?? `Request …${id.slice(-6)}`));
export const empty = (title, ...children) => h("div", { class: "empty" }, h("h2", {}, title), children);
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);
export const row = (...children) => h("div", { class: "row" }, children);
export const button = (text, onclick, kind = "") => h("button", { type: "button", class: kind, onclick }, text);

// As the service takes it: a time on that day where the user is, now if it is today.
export function localTime(date) {
  const now = new Date();
  const moment = date === now.toLocaleDateString("sv") ? now : new Date(`${date}T12:00`);
  const [offset, two] = [-moment.getTimezoneOffset(), (number) => String(Math.trunc(number)).padStart(2, "0")];
  const clock = [moment.getHours(), moment.getMinutes(), moment.getSeconds()].map(two).join(":");
  return `${date}T${clock}${offset < 0 ? "-" : "+"}${two(Math.abs(offset) / 60)}:${two(Math.abs(offset) % 60)}`;
}

export function heading(title, ...beside) {
  document.title = `${title} · forgetd`;
  return h("div", { class: "heading" }, h("h1", {}, h("bdi", {}, title)), row(beside));
}

export function badge({ status, outcome, kind, skipped_samples: skipped }) {
  const [text, tone] = kind === "access" && outcome ? ["Findings ready", "good"] : STATES[outcome ?? status];
  return h("span", { class: `badge ${skipped && tone === "good" ? "warn" : tone}` }, text, skipped && outcome ? `, ${skipped} skipped` : "");
}

export function progress({ status, phase, progress: value }) {
  if (status !== "running") return null;
  const text = `${words(phase ?? "starting")}, ${Math.round(100 * value)}%`;
  return h("span", { class: "progress" }, h("progress", { value, max: 1, "aria-label": "Progress" }), muted(text));
}

export function due(request) {
  if (request.dry_run) return muted("None: a trial run");
  const days = Math.ceil((new Date(request.due_on) - Date.now() - 60_000 * request.utc_offset_minutes) / 86_400_000);
  const left = request.overdue
    ? h("span", { class: "badge bad" }, "Overdue")
    : OPEN.includes(request.status) && h("span", { class: days <= 7 ? "badge warn" : "muted" }, days > 0 ? `in ${count(days, "day")}` : "today");
  const extension = request.extended_late ? h("span", { class: "badge bad" }, "Extended late") : request.extended_at && muted("(extended)");
  return [h("span", { class: "due" }, day(request.due_on), " ", left), " ", extension];
}

export function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value != null && value !== false);
  return h("dl", {}, given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

// On a narrow screen each row becomes a card, and `data-label` stands in for the header.
export function table(header, rows) {
  const cells = (values) => values.map((value, at) => h("td", { "data-label": header[at] }, h("div", {}, value)));
  return h("table", {},
    h("thead", {}, h("tr", {}, header.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map((values) => h("tr", {}, cells(values)))));
}

export function field(label, control, hint) {
  control.id = `field-${++ids}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div", { class: "field" },
    h("label", { for: control.id }, label), control, hint && h("small", { id: `${control.id}-hint` }, hint));
}

export const select = (choices, chosen) =>
  h("select", {}, choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

// Runs one action at a time, and shows in `element` that it runs or why it failed.
export function actions() {
  const element = h("div", { class: "outcome" });
  let isBusy = false;
  const run = (action, text = "Working…") => async (event) => {
    event?.preventDefault();
    if (isBusy) return;
    isBusy = true;
    put(element, loading(text));
    try {
      await action();
      put(element);
    } catch (error) {
      const wasSignedOut = error.status === 401 && element.closest("main[hidden]");
      const { message, detail } = wasSignedOut ? { message: "That was not done, since you were signed out. Try it again." } : error;
      put(element, notice("bad", message, detail && detail !== message && technical(detail)));
    }
    isBusy = false;
  };
  return { element, run };
}

export function form(submitText, action, children, busyText) {
  const { element, run } = actions();
  return h("form", { onsubmit: run(action, busyText) }, children, element, row(h("button", { class: "primary" }, submitText)));
}

export function dialog(title, confirmText, action, ...children) {
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, h("h2", {}, title));
  const inner = form(confirmText, async () => (await action(), box.close()), children);
  inner.lastChild.prepend(button("Go back", () => box.close()));
  box.append(inner);
  document.getElementById("main").append(box);
  box.showModal();
}

// Loads now, then again and again while the page is shown. A later failure keeps what is there, and says so.
export async function poll(page, load, seconds = 2) {
  await load();
  (async () => {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
      if (!page.element.isConnected) return;
      if (document.hidden || !session.current) continue;
      await load().then(
        () => put(page.trouble),
        (error) => page.trouble.firstChild || put(page.trouble, notice("bad", `This page may be out of date. ${error.message}`)),
      );
    }
  })();
}
