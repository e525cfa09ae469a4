import { can, get, url } from "../api.js";
import { h, live } from "../dom.js";
import { badge, card, day, due, empty, heading, link, poll, progress, row, table } from "../widgets.js";

const PATH = ["v1", "forget-requests"];
const VIEWS = [
  ["All", ""],
  ["Needs review", "status=awaiting_review"],
  ["Overdue", "overdue=true"],
  ["Running", "status=running"],
  ["Failed", "status=failed"],
  ["Completed", "status=completed"],
];

export async function showRequests(page) {
  const { cursor, ...filter } = Object.fromEntries(page.query);
  const address = (query) => `#/requests?${new URLSearchParams(query)}`;
  const list = h("div");
  const draw = live(list, ({ items, next_cursor: next }) => [
    items.length ? table(["Reference", "Model", "Status", "Received", "Due"], items.map(line)) : nothing(page.query.size),
    row(cursor && h("a", { href: address(filter) }, "Newest"), next && h("a", { href: address({ ...filter, cursor: next }) }, "Older")),
  ]);
  await poll(page, async () => draw(await get(PATH, { ...filter, cursor })));

  const search = h("input", { type: "search", placeholder: "Exact reference", "aria-label": "Find by reference", value: filter.external_id });
  const find = (event) => (event.preventDefault(), (location.hash = address(search.value ? { external_id: search.value } : {})));
  const views = VIEWS.map(([text, query]) => h("a", { href: address(query), "aria-current": address(query) === address(filter) && "true" }, text));
  return [
    heading("Requests",
      h("a", { class: "button", href: url([...PATH, "export"], filter), download: true }, "Export CSV"),
      can("submit") && h("a", { class: "button primary", href: "#/new" }, "New request")),
    card(null, h("div", { class: "filters" }, h("nav", { "aria-label": "Filter" }, views), h("form", { role: "search", onsubmit: find }, search)), list),
  ];
}

const line = (request) => [
  link(["requests", request.id], h("bdi", {}, request.external_id ?? request.id)),
  request.model,
  [badge(request), progress(request)],
  day(request.received_at),
  due(request),
];

const nothing = (isFiltered) => isFiltered
  ? empty("No request matches", link(["requests"], "Show all"))
  : empty("No requests yet", h("p", {}, "When someone asks to be forgotten, paste the text that holds their details."), link(["new"], "Start a request"));
