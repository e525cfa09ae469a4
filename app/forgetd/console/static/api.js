// Calls to the API. The key is traded for a cookie at sign-in, and is kept nowhere in the browser.

import { refusal } from "./messages.js";

export const session = { current: null, onEnd: () => {} };

export const can = (scope) => session.current.scopes.some((own) => own === scope || own === "admin");

// Relative, so that the service can sit under a proxy's prefix.
export function url(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `../${parts.map(encodeURIComponent).join("/")}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export const get = (parts, query) => send("GET", url(parts, query));

export const change = (method, parts, body, headers) => send(method, url(parts), body, headers);

export async function getAll(parts, most = Infinity) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(parts, { limit: 200, cursor });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor && items.length < most);
  return items;
}

async function send(method, address, body, headers = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  let response;
  try {
    response = await fetch(address, {
      method,
      body: isJson ? JSON.stringify(body) : body,
      headers: {
        "X-CSRF-Token": session.current?.csrf_token ?? "",
        ...(isJson && { "Content-Type": "application/json" }),
        ...headers,
      },
    });
  } catch {
    throw new Error("The service does not answer. Check your connection.");
  }
  if (response.ok && response.headers.get("Content-Type")?.startsWith("text/plain")) return response.text();
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401 && session.current) session.onEnd();
  throw Object.assign(new Error(refusal(response.status, answer ?? {})), { status: response.status, code: answer?.code, detail: answer?.detail });
}
