// What both review pages do. All that comes from a corpus or a model enters the page as text nodes, never as markup.

const SETTLE_MS = 400; // A second click or key within this time was meant for the item just decided.

export const $ = (id) => document.getElementById(id);
export const address = () => new URLSearchParams(location.hash.slice(1));
export const percent = (share) => `${(100 * share).toFixed(share > 0.99 && share < 1 ? 1 : 0)}%`;
let busy = false, settling;

export async function request(path, change) {
  const options = change && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
  const prefix = change ? "Not saved: " : "";
  const response = await fetch(path, options).catch(() => {
    throw new Error(`${prefix}the server does not answer. Run \`mmsi review\` again, and go on in this tab`);
  });
  const content = await response.json();
  if (!response.ok) throw Object.assign(new Error(prefix + content.error), { stale: response.status === 409 });
  return content;
}

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Puts the state in the address, so that it can be linked to and Back returns to it. */
export function remember(state) {
  const hash = `#${new URLSearchParams(state)}`;
  if (hash !== location.hash) history[location.hash ? "pushState" : "replaceState"](null, "", hash);
}

const showBusy = () => (document.body.ariaBusy = busy || Boolean(settling));

/** One action at a time. */
export async function perform(action) {
  if (busy || !action) return;
  busy = true;
  showBusy();
  $("problem").textContent = "";
  try {
    await action();
  } catch (error) {
    $("problem").textContent = `${error.message.replace(/\.$/, "")}.`;
  }
  busy = false;
  showBusy();
}

/** Ignores a decision on an item that has only just appeared, and so has not been seen. */
export async function once(decide) {
  if (settling) return;
  await decide();
  settling = setTimeout(() => ((settling = null), showBusy()), SETTLE_MS);
}

/** A step puts back an earlier state, and returns the step that reverses that. */
export class Steps {
  done = [];
  undone = [];

  add(step) {
    this.done.push(step);
    this.undone = [];
  }

  undo = () => this.#move(this.done, this.undone, "undo");
  redo = () => this.#move(this.undone, this.done, "redo");

  async #move(from, to, verb) {
    if (!from.length) throw new Error(`There is nothing to ${verb}`);
    try {
      to.push(await from.at(-1)());
    } catch (error) {
      if (error.stale) from.pop(); // It can never apply, and must not block the steps before it.
      throw error;
    }
    from.pop();
  }
}

/** `actionOf` gives what a key does. A control that has the focus keeps its own keys. */
export function listen(actionOf) {
  addEventListener("keydown", (event) => {
    const { target, key } = event, modified = event.ctrlKey || event.metaKey || event.altKey;
    const presses = [" ", "Enter"].includes(key) && target.closest("button, summary, a");
    if (event.isComposing || (!modified && presses) || target.closest("input, select, dialog")) return;
    const action = actionOf(key.length === 1 ? key.toLowerCase() : key, modified);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation(); // While capturing, so that the player's own keys do not act as well.
    if (!event.repeat || key.startsWith("Arrow")) perform(action);
  }, true);
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button && event.detail) button.blur(); // After a click, Space plays and does not decide again.
    if (button?.dataset.key && event.detail < 2) perform(actionOf(button.dataset.key, button.dataset.key === "Enter"));
  });
}

export function toTop() {
  for (const each of [window, ...document.querySelectorAll(".panel")]) each.scrollTo(0, 0);
}
