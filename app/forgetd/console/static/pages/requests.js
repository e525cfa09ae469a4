import { can, get, getAll, url } from "../api.js";
import { h, live } from "../dom.js";
import { badge, card, day, due, empty, heading, link, muted, poll, progress, row, select, table } from "../widgets.js";
import { newRequest } from "./new-request.js";

const PATH = ["v1", "forget-requests"];
const VIEWS = [
  ["All", {}],
  ["Needs review", { status: "awaiting_review" }],
  ["Overdue", { overdue: "true" }],
  ["Running", { status: "running" }],
  ["Failed", { status: "failed" }],
  ["Completed", { status: "completed" }],
];
const address = (query) => `#/requests?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

export async function showRequests(page) {
  const { cursor, ...filter } = Object.fromEntries(page.query);
  const { status, overdue, ...scope } = filter; // The scope stays when the view is changed.
  const [order, kind] = [overdue === "true" ? "due" : null, "all"];
  const [list, views] = [h("div"), h("nav", { "aria-label": "Filter" })];
  const draw = live(list, ({ items, next_cursor: next }) => [
    items.length ? table(["Reference", "Model", "Status", "Received", "Due"], items.map(line)) : nothing(page.query.size),
    row(cursor && h("a", { href: address(filter) }, "First page"), next && h("a", { href: address({ ...filter, cursor: next }) }, "Next page")),
  ]);
  const drawViews = live(views, (counts) => VIEWS.map(([text, view]) =>
    h("a", { href: address({ ...scope, ...view }), "aria-current": view.status === status && view.overdue === overdue && "true" },
      text, " ", h("b", {}, counts.by_status[view.status] ?? (view.overdue ? counts.overdue : counts.all)))));
  const load = async () => {
    const [found, counts] = await Promise.all([get(PATH, { ...filter, cursor, order, kind }), get([...PATH, "counts"], { ...scope, kind })]);
    draw(found);
    drawViews(counts);
  };
  const [models] = await Promise.all([getAll(["v1", "models"]), poll(page, load)]);
  page.isAbout(filter.model);
  return [
    heading("Requests",
      h("a", { class: "button", href: url([...PATH, "export"], { ...filter, kind }), download: true }, "Export CSV"),
      can("submit") && h("a", { class: "button primary", href: newRequest(filter.model) }, "New request")),
    card(null, h("div", { class: "filters" }, views, searchForm(models, filter)), list),
  ];
}

function searchForm(models, filter) {
  const names = new Set([...models.map(({ name }) => name), filter.model].filter(Boolean));
  const model = select([["", "All models"], ...[...names].map((name) => [name, name])], filter.model);
  const search = h("input", { type: "search", placeholder: "Reference or id", "aria-label": "Find by reference or id", maxlength: 500, value: filter.search ?? filter.external_id });
  const find = (event) => {
    event.preventDefault();
    const view = event.type === "change" ? filter : {}; // A search looks at every status.
    location.hash = address({ ...view, external_id: null, model: model.value, search: search.value.trim() });
  };
  model.setAttribute("aria-label", "Model");
  model.addEventListener("change", find);
  return h("form", { role: "search", onsubmit: find }, model, search);
}

const line = (request) => [
  [link(["requests", request.id], h("bdi", {}, request.external_id ?? request.id)), request.kind === "access" && muted(" (access)")],
  request.model,
  [badge(request), progress(request)],
  day(request.received_on),
  due(request),
];

const nothing = (isFiltered) => isFiltered
  ? empty("No request matches", link(["requests"], "Show all"))
  : empty("No requests yet", h("p", {}, "When someone asks to be forgotten, their name is enough."), link(["new"], "Start a request"));
