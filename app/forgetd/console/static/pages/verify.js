import { change, get, url } from "../api.js";
import { h, put } from "../dom.js";
import { card, facts, field, form, heading, notice, outcomeOf, requestLink } from "../widgets.js";

export function showVerify() {
  const result = h("div");
  const file = h("input", { type: "file", required: true, accept: ".pdf,.html,.json,.dsse", onchange: () => put(result) });
  const verify = async () => {
    put(result);
    const found = await change("POST", ["v1", "reports", "verify"], file.files[0]);
    const request = await get(["v1", "forget-requests", found.request_id]).catch(() => null); // It may be another model's.
    const since = request?.status === "completed" ? "The request has completed again since, and has a newer report." : "The request is not completed now.";
    const verdict = found.undone
      ? notice("warn", h("b", {}, "This report no longer holds. "), `Its signature is valid, but a rollback undid the result. ${since}`)
      : notice("good", h("b", {}, "The signature is valid. "), "This service issued the file, and it has not been changed since.");
    put(result, verdict, facts({
      ...(/^(aud|exp)_/.test(found.request_id) ? { [found.request_id.startsWith("aud_") ? "Deep audit" : "Adapter export"]: h("code", {}, found.request_id) } : { Request: requestLink(found.request_id, request?.external_id) }),
      "It ended": outcomeOf(found.outcome),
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
