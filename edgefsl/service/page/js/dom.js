// Building elements. Text always goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);

/** An element. Attributes named `on...` are listeners, and those named `--...` are CSS variables. */
export function element(tagAndClasses, attributes = {}, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

/** Replace the children. Keyboard focus moves to the new element that has the same `data-key`. */
export function render(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) focusKey(parent, key);
}

export function focusKey(parent, key) {
  parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

function present(children) {
  return children.flat(Infinity).filter((child) => child !== false && child != null);
}

/** Call `action` with the form's fields by name, in place of loading a page. */
export function onSubmit(action) {
  return (event) => {
    event.preventDefault();
    return action(Object.fromEntries(new FormData(event.target)), event.target);
  };
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}
