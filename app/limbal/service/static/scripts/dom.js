// DOM helpers. A string child becomes a text node, so no text is ever parsed as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Each of `rows` is `{cells, className}`. */
export function createTable(headings, rows) {
  const createRow = (cellTag, { cells, className = "" }) =>
    createElement("tr", { className }, ...cells.map((cell) => createElement(cellTag, {}, cell)));
  return createElement("table", {}, createRow("th", { cells: headings }), ...rows.map((row) => createRow("td", row)));
}

/** Append a copy of the template `id` to `container`. Returns the copy's elements by their `data-name`. */
export function instantiateTemplate(id, container) {
  const fragment = document.importNode(getElement(id).content, true);
  const entries = [...fragment.querySelectorAll("[data-name]")].map((element) => [element.dataset.name, element]);
  container.append(fragment);
  return Object.fromEntries(entries);
}

/** Assign only a changed text, because a screen reader announces every assignment in a live region. */
export function updateText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
