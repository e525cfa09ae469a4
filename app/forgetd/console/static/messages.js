// The service words its errors for programmers. These say the same to a privacy officer, with what to do next.

const OPERATOR = "Ask whoever runs forgetd to look at the technical details";
const TOO_MUCH = "Choose Mend, and mark only the person's own details, as narrowly as you can.";
const FAILURES = {
  no_sensitive_spans: "No personal detail was found in the text. Choose Mend to mark the details yourself.",
  scope_too_broad: "Some of what was marked looks like common knowledge. Choose Mend to unmark it, or to approve it as it is.",
  unverifiable: "The details cannot be tested, because no text comes before them. Send a new request with a whole sentence, and close this one.",
  inconclusive: "The tests could not tell whether the model holds the details. Choose Mend to give the person's name, or to mark more of their details.",
  verification_failed: "The changed model still showed signs of the details, so the change was thrown away. Choose Mend to give the person's name, or Retry.",
  utility_budget_exceeded: `The change harmed the rest of the model too much, so it was thrown away. ${TOO_MUCH}`,
  no_chat_template: "This model does not take conversations. Send the words as ordinary text in a new request, and close this one.",
  chat_template_refused: "The model does not accept the conversation in this form. Send the words as ordinary text in a new request, and close this one.",
  undone_by_rollback: "The model was put back to an earlier version, which undid the removal.",
  text_unreadable: `The stored text cannot be read. ${OPERATOR}, or send it in a new request.`,
  annotator_unavailable: `The search for personal details could not run. ${OPERATOR}, then choose Retry.`,
};
const REFUSALS = {
  wrong_state: "That is not possible as things now stand. Look at the present status, and try again when any work on it has ended.",
  spans_changed: "Someone else has changed the marks since you opened them. Choose Load saved marks to see theirs.",
  no_sensitive_spans: "Nothing is marked to be forgotten. Mark a detail, or reject the request.",
  samples_deleted: "The stored text was deleted. Send it in a new request, and close this one.",
  plan_changed: "The model or its requests have changed since this list was made. Go back and start the rollback again.",
  catching_up: "The model does not answer until it has caught up with earlier removals. Its page lists them.",
  no_answer: "There is no result to tell the person yet.",
  no_controller: "The letter needs the name of your organisation. Fill it in.",
  unknown_model: "That model is no longer registered. Choose another.",
  limited_key: "Your key is limited to some models, and this concerns others too. Ask whoever runs forgetd.",
  rate_limited: "You have made too many calls. Wait a minute, then try again.",
  queue_full: "Too many requests are waiting. Nothing was sent. Try again later.",
};
const BY_STATUS = {
  403: "Your key does not allow this. Ask whoever runs forgetd for one that does.",
  413: "That is too large to send. Divide it.",
  500: "The service had a fault. Try again, and tell whoever runs forgetd if it stays.",
  503: "A part of the service is away. Try again in a minute.",
};
const LABELS = {
  text: "Text", spans: "Marks", identifiers: "The person's name", external_id: "Your reference", received_at: "Received on",
  reviewer: "Your name", prompt: "Start of a text", reason: "Reason", name: "Name", source: "Source", model: "Model",
};

const BY_NAME = {
  inconclusive: "The search could not tell what the model holds on this name. Send a new request with the full name or from a text, and close this one.",
  scope_too_broad: "What was found or marked may be common knowledge. Choose Mend to review it.",
};

export function failure({ code }, isTextKept, mayAct, isByName) {
  const [cause, ...steps] = ((isByName ? BY_NAME[code] : null) ?? FAILURES[code] ?? `A technical fault stopped the work. Choose Retry. If it fails again, ${OPERATOR.toLowerCase()}.`).split(/(?<=\.) /);
  const next = !mayAct ? "Tell someone whose key may send requests." : isTextKept ? steps.join(" ") : "Its text is no longer kept. Send it in a new request, and close this one.";
  return `${cause} ${next}`;
}

export function refusal(status, { code, detail, errors = [] } = {}) {
  return REFUSALS[code] ?? BY_STATUS[status] ?? (errors.map(fault).join(" ") || detail) ?? `The service answered ${status}.`;
}

function fault({ field, detail }) {
  const label = field.split(/\W+/).map((part) => Object.hasOwn(LABELS, part) && LABELS[part]).findLast(Boolean);
  const cause = /should match pattern/.test(detail) ? "It has a character that is not allowed" : detail.replace(/^String should/, "It should");
  return `${label ? `${label}: ` : ""}${cause.replace(/\.?$/, ".")}`;
}
