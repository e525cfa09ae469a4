import { can, change, get, getAll } from "../api.js";
import { lineChart } from "../chart.js";
import { h, live, put } from "../dom.js";
import { actions, badge, button, card, count, day, dialog, empty, facts, field, form, heading, link, minute, muted, notice, poll, progress, requestLink, table, technical } from "../widgets.js";
import { audits } from "./audits.js";

const [MOST_VERSIONS, MOST_LISTED] = [1000, 20];
const harm = ({ utility }) => (utility ? utility.perplexity / utility.perplexity_of_version_0 - 1 : null);
const percent = (share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(2)}%`;

export async function showModel(page, name) {
  const path = ["v1", "models", name];
  const [summary, history] = [h("div"), h("div")];
  const [drawSummary, drawHistory] = [live(summary, (state) => details(state, path, load)), live(history, (versions) => lineage(versions, path, load))];
  let head;

  async function load() {
    const model = await get(path);
    const [job] = model.status === "preparing" ? (await get(["v1", "jobs"], { model: name, status: "running" })).items : [];
    drawSummary({ model, job, serving: await get([...path, "serving"]), succession: model.succeeds && (await get([...path, "succession"])) });
    if (head !== model.head_version) drawHistory(await getAll([...path, "versions"], MOST_VERSIONS));
    head = model.head_version;
  }

  await poll(page, load);
  page.isAbout(name);
  return [
    heading(name, h("a", { class: "button", href: `#/requests?${new URLSearchParams({ model: name })}` }, "Its requests")),
    card(null, summary),
    can("infer") && trial(name),
    history,
    await audits(page, path),
  ];
}

function details({ model, job, serving, succession }, path, load) {
  const untested = succession?.not_kept.length;
  return [
    facts({
      Status: [badge(model), job && progress(job)],
      "Current version": model.head_version,
      Source: model.source,
      Succeeds: model.succeeds && link(["models", model.succeeds], model.succeeds),
      Rebuilt: model.rebuild?.result && `from version ${model.rebuild.result.teacher_version}; it recites ${model.rebuild.result.facts_recalled} of ${model.rebuild.result.facts_tested} facts of other people`,
      Registered: day(model.created_at),
    }),
    model.error && notice("bad", "The model could not be prepared. Whoever runs forgetd can mend the cause and register it again.", technical(model.error.detail)),
    model.status === "ready" && behind(model, serving, path, load),
    untested > 0 && notice("warn", `Of the earlier model's removals, ${untested} cannot be tested, as their text was deleted.`),
  ];
}

function behind(model, serving, path, load) {
  const { awaited, stuck, exposed, references } = serving;
  const list = (ids) => h("ul", {}, ids.slice(0, MOST_LISTED).map((id) => h("li", {}, requestLink(id, references[id]), stuck.includes(id) && h("b", {}, " has stopped: open it"))), ids.length > MOST_LISTED && h("li", {}, `and ${ids.length - MOST_LISTED} more`));
  const standby = serving.model == null ? "The model does not answer" : `Version ${serving.version}${serving.model === model.name ? "" : ` of ${serving.model}`} answers in its place`;
  const override = () => dialog("Serve the current version now", "Serve it now", async () => (await change("POST", [...path, "serve-head"]), await load()),
    notice("bad", "The model may then give out the details of these requests. The history of each will say who allowed it."), list(awaited));
  return [
    serving.catching_up && notice("warn", h("b", {}, `Version ${model.head_version} has not caught up. `), `${standby} until ${count(awaited.length, "request")} ${awaited.length === 1 ? "has" : "have"} completed:`,
      list([...new Set([...stuck, ...awaited])]), can("admin") && button("Serve it now", override)),
    exposed.length > 0 && notice("bad", h("b", {}, "The model may give out details that were removed before. "), "These requests are not completed on it:", list(exposed)),
  ];
}

function trial(model) {
  const [prompt, answer] = [h("input", { required: true, dir: "auto", spellcheck: "false", autocomplete: "off" }), h("div", { role: "status" })];
  const ask = async () => {
    const asked = prompt.value.trimEnd();
    const reply = await change("POST", ["openai", "v1", "completions"], { model, prompt: asked, temperature: 0, max_tokens: 20 });
    const version = reply.system_fingerprint.match(/\d+/)[0];
    put(answer, h("p", { class: "marked", dir: "auto" }, muted(asked), h("b", {}, reply.choices[0].text)), h("small", {}, `Answered by version ${version}.`));
  };
  return card("Try the model", form("Complete", ask, field("Start of a text", prompt), "Asking. The first answer waits for the model to load…"), answer);
}

function lineage(versions, path, load) {
  if (!versions.length) return card("Versions", empty("No version yet", h("p", {}, "Version 0 appears when the model is ready.")));
  const { element, run } = actions();
  const line = (version, at) => [
    [version.version, " ", at === 0 && h("span", { class: "badge good" }, "Current"), version.pruned_at && h("span", { class: "badge plain" }, "Pruned")],
    minute(version.created_at),
    origin(version),
    version.utility ? percent(harm(version)) : muted("As registered"),
    h("code", { title: version.digest }, version.digest.slice(0, 12)),
    at > 0 && !version.pruned_at && can("admin") && button(`Roll back to ${version.version}`, run(() => rollBack([...path, "versions", version.version, "rollback"], load))),
  ];
  return [
    card("Effect on the rest of the model", charts(versions.toReversed())),
    card("Versions", element, table(["Version", "Made", "By", "Error on ordinary text", "Digest", "Action"], versions.map(line))),
  ];
}

function origin({ restores, requests, references }) {
  if (restores != null) return `Rollback to version ${restores}`;
  return requests.length ? requests.map((id, at) => [at > 0 && ", ", requestLink(id, references[id])]) : "Registration";
}

function charts(versions) {
  if (versions.length < 2) return muted("A chart appears here after the first removal.");
  const tasks = new Set(versions.flatMap(({ utility }) => Object.keys(utility?.tasks ?? {})));
  const scores = (task) => versions.filter(({ utility }) => utility?.tasks[task] != null).map((one) => [one.version, one.utility.tasks[task]]);
  return [
    lineChart("Error on ordinary text (perplexity), beside version 0. Lower is better.", versions.map((one) => [one.version, harm(one) ?? 0]), percent, 0.01),
    [...tasks].map((task) => lineChart(`Accuracy on ${task}`, scores(task), (share) => `${Math.round(100 * share)}%`, 0.05)),
  ];
}

async function rollBack(path, load) {
  const plan = await get(path);
  const item = (id) => h("li", {}, requestLink(id, plan.references[id]), plan.cannot_requeue.includes(id) && h("b", {}, " will fail: its text was deleted"));
  dialog(`Roll back to version ${plan.restores}`, "Roll back", async () => (await change("POST", path, { confirm: plan.confirmation }), await load()),
    notice("warn", `This undoes ${count(plan.undone.length, "completed request")}. The restored version does not answer until each has completed again.`),
    h("ul", {}, plan.undone.map(item)),
    plan.reinstated.length > 0 && h("p", {}, `It already holds ${count(plan.reinstated.length, "removal")} that an earlier rollback undid. Those count as completed again.`));
}
