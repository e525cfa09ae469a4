// Building elements. A string always becomes a text node, so nothing that a user wrote can become markup.

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

// Redraws only when the data has changed, and keeps the keyboard's place when it does.
export function live(element, draw) {
  let shown;
  return (data) => {
    if (shown === (shown = JSON.stringify(data))) return;
    const focused = element.contains(document.activeElement) && document.activeElement.textContent;
    put(element, draw(data));
    [...element.querySelectorAll("a, button")].find((one) => one.textContent === focused)?.focus();
  };
}
