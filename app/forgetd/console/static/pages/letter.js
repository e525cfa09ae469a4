// The answer to the person, to copy into an e-mail or to print.

import { get, url } from "../api.js";
import { h, put } from "../dom.js";
import { card, field, form, select } from "../widgets.js";

const LANGUAGES = [["en", "English"], ["de", "German"], ["fr", "French"], ["es", "Spanish"]];

export function letter(path, part = "letter") {
  const [language, controller, result] = [select(LANGUAGES), h("input", { maxlength: 500, autocomplete: "organization" }), h("div")];
  const write = async () => {
    const query = { language: language.value, controller: controller.value.trim() };
    const text = await get([...path, part], { ...query, format: "text" });
    put(result,
      h("p", { class: "marked", lang: query.language }, text),
      h("a", { class: "button", href: url([...path, part], { ...query, format: "pdf" }), download: true }, "Download the letter"));
  };
  return card("Answer to the person",
    form("Write the letter", write, h("div", { class: "grid" },
      field("Language", language),
      field("Your organisation", controller, "Leave it empty if whoever runs forgetd has set it."))),
    result);
}
