import { can, change, getAll } from "../api.js";
import { h, live } from "../dom.js";
import { badge, card, day, empty, field, form, heading, link, poll, table } from "../widgets.js";

export async function showModels(page) {
  const list = h("div");
  const line = (model) => [link(["models", model.name], model.name), badge(model), model.head_version, model.source, day(model.created_at)];
  const draw = live(list, (models) => models.length
    ? table(["Model", "Status", "Version", "Source", "Registered"], models.map(line))
    : empty("No models yet", h("p", {}, can("admin") ? "Register the first one below." : "An administrator can register one.")));
  await poll(page, async () => draw(await getAll(["v1", "models"])), 3);
  return [heading("Models"), card(null, list), can("admin") && registration()];
}

function registration() {
  const [name, source] = [h("input", { required: true }), h("input", { required: true })];
  const register = async () => {
    const model = await change("POST", ["v1", "models"], { name: name.value.trim(), source: source.value.trim() });
    location.hash = `#/models/${model.name}`;
  };
  return card("Register a model", form("Register", register, h("div", { class: "grid" },
    field("Name", name, "Letters, digits, dots, hyphens and underscores."),
    field("Source", source, "A Hugging Face id, or a folder on the server."))));
}
