import { can, change, get, url } from "../api.js";
import { h, live } from "../dom.js";
import { actions, badge, button, card, minute, muted, poll, progress, row, table, technical } from "../widgets.js";

export async function audits(page, model) {
  const [path, list, { element, run }] = [[...model, "audits"], h("div"), actions()];
  const draw = live(list, (items) => items.length > 0 && table(["Version", "Started", "Result", "Report"], items.map((audit) => line(audit, path))));
  const load = async () => draw((await get(path, { limit: 10 })).items);
  await poll(page, load);
  return card("Deep audits",
    h("p", {}, muted("An audit attacks a copy of the weights in five published ways, to see whether removed details can be recovered.")),
    list, element, can("admin") && row(button("Audit the current version", run(async () => (await change("POST", path, {}), await load())))));
}

function line(audit, path) {
  const state = [badge({ ...audit, outcome: audit.result?.outcome }), progress({ ...audit, phase: "attacking" }), audit.error && technical(audit.error.detail)];
  return [audit.version, minute(audit.created_at), state, audit.result && h("a", { href: url([...path, audit.id, "report"], { format: "pdf" }), download: true }, "Download audit")];
}
