import { change, url } from "../api.js";
import { h, put } from "../dom.js";
import { card, facts, field, form, heading, link, notice, words } from "../widgets.js";

export function showVerify() {
  const result = h("div");
  const file = h("input", { type: "file", required: true, accept: ".pdf,.html,.json,.dsse", onchange: () => put(result) });
  const verify = async () => {
    put(result);
    const found = await change("POST", ["v1", "reports", "verify"], file.files[0]);
    put(result, notice("good", h("b", {}, "The signature is valid. "), "This service issued the file, and it has not been changed since."), facts({
      Request: link(["requests", found.request_id], found.request_id),
      "It ended": words(found.outcome),
      Model: `${found.model}, version ${found.version ?? "none"}`,
      "Signing key": h("code", { title: found.keyid }, found.keyid.slice(0, 16)),
    }));
  };
  return [
    heading("Verify a report"),
    card(null, form("Verify", verify, field("Report file", file, "A PDF, HTML or signature file, exactly as it was downloaded.")), result),
    card("Without this service",
      h("p", {}, "Anyone who has the ", h("a", { href: url(["v1", "signing-key"], { all: true }), download: "forgetd.pem" }, "public keys"), " can check a report offline:"),
      h("p", {}, h("code", {}, "forgetd verify report.pdf --public-key forgetd.pem"))),
  ];
}
