// Making and updating elements. Text is only ever appended as text, never parsed as HTML.

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

/**
 * Makes `parent` hold the like of `children`, changing only what differs, so that selected text, the
 * focus and a click under way survive. Elements are matched by tag and `data-key`, and then in order.
 */
export const patch = (parent, ...children) => match(parent, html("div", {}, ...children));

function match(parent, model) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.key}`;
  const spare = new Map([...parent.childNodes].map((node) => [identity(node), []]));
  for (const node of parent.childNodes) spare.get(identity(node)).push(node);
  const nodes = [...model.childNodes].map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old && !old.isEqualNode(fresh)) update(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, fresh) {
  if (old instanceof Text) return void (old.data = fresh.data);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  match(old, fresh);
}

/** Makes a button a switch, and returns a function that tells whether it is on. */
export function toggle(button, changed) {
  const on = () => button.getAttribute("aria-pressed") === "true";
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", !on());
    changed();
  });
  return on;
}

const ruler = document.createElement("canvas").getContext("2d");

/** In pixels, for laying out a drawing. `style` is a CSS font without its family. */
export function textWidth(text, style) {
  ruler.font = `${style} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}
