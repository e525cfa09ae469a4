// What an access request found, and the step from there to an erasure.

import { can, change, get } from "../api.js";
import { h, put } from "../dom.js";
import { button, card, count, dialog, loading, muted, notice, row, table, words } from "../widgets.js";
import { letter } from "./letter.js";

export function findings(id) {
  if (!can("review")) return notice("warn", "The findings can be read with a key that allows reviewing.");
  const [path, body] = [["v1", "access-requests", id], h("div")];
  const open = () => {
    put(body, loading());
    get([...path, "findings"]).then(
      (found) => put(body, listed(found, path)),
      (error) => put(body, notice("bad", error.message), button("Try again", open)),
    );
  };
  open();
  return [card("What the model holds", body), letter(path, "findings")];
}

function listed({ items, withheld }, path) {
  const line = ({ attribute, value, memorized }) => [words(attribute), h("bdi", {}, value), memorized ? "Memorised" : "A guess, as for anyone"];
  const [holds, key] = [items.some(({ memorized }) => memorized), crypto.getRandomValues(new Uint32Array(4)).join("-")];
  const erase = async () => {
    const request = await change("POST", [...path, "erasure"], {}, { "Idempotency-Key": key });
    location.hash = `#/requests/${request.id}`;
  };
  const ask = () => dialog("Erase these details", "Send request", erase,
    h("p", {}, "This files a request to be forgotten, with a deadline of its own. It covers these details and whatever a new search finds."));
  return [
    !holds && h("p", {}, "Nothing was found that the model has memorised under this name."),
    items.length > 0 && table(["Detail", "The model says", "Why"], items.map(line)),
    withheld > 0 && h("p", {}, muted(`Left out: ${count(withheld, "detail")} that may be other people's.`)),
    holds && can("submit") && row(button("Erase these details", ask, "primary")),
  ];
}
