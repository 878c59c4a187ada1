// Describing elements, and bringing the document in line with a description. Text never goes in as markup.

const PROPERTIES = new Set(["value", "checked"]); // their attributes only give a default
const FOCUSABLE = ":is(a[href], button, input, select, [tabindex]):not([tabindex='-1'])";

const described = new WeakMap(); // each node's last description
const places = new Map(); // of the focus among the controls, in the page and in the dialog
let draw = () => {};
let isScheduled = false;

/**
 * Describe an element, as in `h("p.hint", {id: "x"}, "text")`. The attributes may be left out.
 * Those named `on...` are listeners, those named `--...` are CSS variables, and `key` identifies the
 * element among its siblings, so that it keeps its node and its focus when they change.
 */
export function h(selector, ...children) {
  const isAttributes = children[0]?.constructor === Object && !children[0].tag;
  const { key, ...attributes } = isAttributes ? children.shift() : {};
  const [tag, ...classes] = selector.split(".");
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return { tag, key, attributes, children };
}

/** Call `drawPage` now, and again after each event and each call of `redraw`. */
export function mount(drawPage) {
  draw = drawPage;
  redraw();
}

export function redraw() {
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    keepingFocus(draw);
  });
}

/** Make a node's children match their descriptions, touching only what differs. */
export function patch(parent, children) {
  // A child that is left out still counts as a place, so that its siblings keep theirs.
  const wanted = children.flat(Infinity).flatMap((child, place) => {
    if (child == null || child === false || child === "") return [];
    const description = child.tag ? child : { text: String(child) };
    return { ...description, identity: `${child.tag} ${child.key === undefined ? place : `"${child.key}"`}` };
  });
  const identities = new Set(wanted.map(({ identity }) => identity));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const { identity } = described.get(node);
    if (identities.has(identity) && !kept.has(identity)) kept.set(identity, node);
    else node.remove();
  }
  wanted.forEach((description, index) => {
    const node = kept.get(description.identity) ?? create(description);
    kept.delete(description.identity);
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
    update(node, description);
  });
}

const create = ({ tag }) => (tag ? document.createElement(tag) : document.createTextNode(""));

function update(node, description) {
  const before = described.get(node)?.attributes ?? {};
  described.set(node, description);
  if (!description.tag) {
    if (node.data !== description.text) node.data = description.text;
    return;
  }
  patch(node, description.children);
  for (const name of Object.keys({ ...before, ...description.attributes })) {
    const value = description.attributes[name];
    if (PROPERTIES.has(name) ? String(node[name]) !== String(value) : value !== before[name]) {
      assign(node, name, value);
    }
  }
}

function assign(node, name, value) {
  if (name.startsWith("on")) node[name] = value && listener(value);
  else if (name.startsWith("--")) node.style.setProperty(name, value ?? null);
  else if (PROPERTIES.has(name)) node[name] = value ?? "";
  else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
  else node.setAttribute(name, value);
}

/** Controls are switched off by `aria-disabled`, since a `disabled` one loses the focus. */
function listener(action) {
  return (event) => {
    const isOff = (event.submitter ?? event.currentTarget).ariaDisabled === "true";
    if (event.type === "submit" || isOff) event.preventDefault();
    if (!isOff) action(event);
    redraw();
  };
}

/** If the focused control goes, the focus passes to the one that now stands in its place. */
function keepingFocus(change) {
  const focused = document.activeElement;
  const scope = () => document.querySelector("dialog[open]") ?? document;
  const controls = () => [...scope().querySelectorAll(FOCUSABLE)];
  const precedes = (control) => control.compareDocumentPosition(focused) & Node.DOCUMENT_POSITION_FOLLOWING;
  if (focused === document.body) return change();
  places.set(scope(), controls().filter(precedes).length);
  change();
  if (document.activeElement !== document.body) return;
  const heir = focused.isConnected ? focused : (controls()[places.get(scope())] ?? controls().at(-1));
  heir?.focus({ preventScroll: true });
}

/** Move the focus to an element once the page has been drawn. */
export function focusSoon(selector) {
  redraw();
  requestAnimationFrame(() => document.querySelector(selector)?.focus());
}
