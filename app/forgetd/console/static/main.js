// Signing in, the navigation, and choosing the page for the address.

import { can, change, get, session } from "./api.js";
import { h, put } from "./dom.js";
import { showModel } from "./pages/model.js";
import { showModels } from "./pages/models.js";
import { showNewRequest } from "./pages/new-request.js";
import { showRequest } from "./pages/request.js";
import { showRequests } from "./pages/requests.js";
import { showVerify } from "./pages/verify.js";
import { button, card, empty, field, form, heading, link, loading, muted, notice } from "./widgets.js";

const [top, main] = ["top", "main"].map((id) => document.getElementById(id));
const PLACES = { requests: "Requests", new: "New request", models: "Models", verify: "Verify" };
const PAGES = new Map([
  ["requests", [showRequests, showRequest]],
  ["new", [showNewRequest]],
  ["models", [showModels, showModel]],
  ["verify", [showVerify]],
]);
const brand = () => h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "forgetd");

async function route() {
  if (!session.current) return;
  const [path, query] = location.hash.slice(2).split("?");
  const [place, id] = (path || "requests").split("/");
  const page = { element: h("div", {}, loading()), trouble: h("div"), query: new URLSearchParams(query), reload: route };
  drawNavigation(place);
  put(main, page.trouble, page.element);
  try {
    const show = PAGES.get(place)?.[id ? 1 : 0];
    put(page.element, show ? await show(page, id && decodeURIComponent(id)) : notFound());
  } catch (error) {
    const failure = [heading("This page could not be loaded"), notice("bad", error.message), button("Try again", route)];
    put(page.element, error.status === 404 ? notFound() : failure);
  }
  if (page.element.isConnected) main.focus({ preventScroll: true });
}

const notFound = () => [heading("Not found"), card(null, empty("There is nothing at this address", link(["requests"], "Go to the requests")))];

function drawNavigation(place) {
  const links = Object.entries(PLACES)
    .filter(([name]) => name !== "new" || can("submit"))
    .map(([name, text]) => h("a", { href: `#/${name}`, "aria-current": name === place && "page" }, text));
  const signOut = () => change("DELETE", ["v1", "session"]).then(() => signIn(), (error) => main.prepend(notice("bad", error.message)));
  top.hidden = false;
  put(top,
    button("Skip to content", () => main.focus(), "skip"),
    brand(),
    h("nav", { "aria-label": "Main" }, links),
    h("div", { class: "account" }, muted(session.current.key_name), button("Sign out", signOut)));
}

function signIn(message) {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const enter = async () => {
    if (!/^[!-~]+$/.test(key.value.trim())) throw new Error("The API key is not valid");
    session.current = await change("POST", ["v1", "session"], undefined, { Authorization: `Bearer ${key.value.trim()}` });
    await route();
  };
  const hint = "Ask whoever runs forgetd for one. The first is in the file admin.key of its data folder.";
  [session.current, top.hidden] = [null, true];
  put(main, h("div", { class: "sign-in" }, brand(),
    card(null, heading("Sign in"), message && notice("warn", message), form("Sign in", enter, field("API key", key, hint)))));
  key.focus();
}

session.onEnd = () => signIn("Your session has ended.");
addEventListener("hashchange", route);
put(main, loading());
get(["v1", "session"]).then(
  (current) => ((session.current = current), route()),
  (error) => signIn(error.status === 401 ? null : error.message),
);
