// Signing in, the navigation, and choosing the page for the address.

import { can, change, get, session } from "./api.js";
import { h, put } from "./dom.js";
import { showModel } from "./pages/model.js";
import { showModels } from "./pages/models.js";
import { newRequest, showNewRequest } from "./pages/new-request.js";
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
  page.isAbout = (model) => page.element.isConnected && top.querySelector('a[href^="#/new"]')?.setAttribute("href", newRequest(model));
  drawNavigation(place);
  put(main, page.trouble, page.element);
  try {
    const show = PAGES.get(place)?.[id ? 1 : 0];
    put(page.element, show ? await show(page, id && decodeURIComponent(id)) : notFound());
  } catch (error) {
    const failure = [heading("This page could not be loaded"), notice("bad", error.message), button("Try again", route)];
    put(page.element, error.status === 404 ? notFound() : failure);
  }
  // Not from someone who has moved on to the navigation while the page loaded.
  if (page.element.isConnected && !top.contains(document.activeElement)) main.focus({ preventScroll: true });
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

function signIn(message, holder = main, afterwards = route) {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const enter = async () => {
    if (!/^[!-~]+$/.test(key.value.trim())) throw new Error("The API key is not valid");
    session.current = await change("POST", ["v1", "session"], undefined, { Authorization: `Bearer ${key.value.trim()}` });
    await afterwards();
  };
  const hint = "Ask whoever runs forgetd for one. The first is in the file admin.key of its data folder.";
  [session.current, top.hidden] = [null, true];
  put(holder, h("div", { class: "sign-in" }, brand(),
    card(null, heading("Sign in"), message && notice("warn", message), form("Sign in", enter, field("API key", key, hint)))));
  key.focus();
}

// The page is hidden, not dropped, so that whoever typed or marked something there can go on with it.
function signInAgain() {
  const [name, address] = [session.current.key_name, location.hash];
  const box = h("dialog", { class: "whole", "aria-label": "Sign in", onclose: () => (session.current ? box.remove() : box.showModal()) });
  const resume = () => {
    const isTheirs = session.current.key_name === name && location.hash === address && main.querySelector("input, textarea");
    main.hidden = top.hidden = false;
    box.close();
    return isTheirs || route();
  };
  main.hidden = true;
  document.body.append(box);
  box.showModal();
  signIn("Your session has ended. Sign in with the same key to go on where you were.", box, resume);
}

session.onEnd = signInAgain;
addEventListener("hashchange", route);
put(main, loading());
get(["v1", "session"]).then(
  (current) => ((session.current = current), route()),
  (error) => signIn(error.status === 401 ? null : error.message),
);
