// Elements are built from text nodes and never from markup, so a run's text stays text.

const element = (id) => document.getElementById(id);

// Spells out control characters and direction overrides, which could hide or reorder what is shown.
function plain(text) {
  const spell = (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  };
  return text.replace(/\r\n?/g, "\n").replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, spell);
}

// Replaces the children of `parent`. Lists are flattened, and what is false is left out.
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) parent.append(typeof child === "string" ? plain(child) : child);
  return parent;
}

// Like `fill`, but leaves equal content alone, and with it the reader's focus and selected text.
function refill(parent, ...children) {
  const fresh = fill(parent.cloneNode(), children);
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}

function html(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else made.setAttribute(name, value);
  }
  return fill(made, children);
}

function button(label, click, attributes = {}) {
  return html("button", { click, ...attributes }, label);
}

function figure([label, value, detail], ...more) {
  return html("div", {}, html("dt", {}, label), html("dd", { title: value }, value), html("dd", { class: "detail" }, detail), more);
}

// Returns a function that runs `action` before the next frame, once however often it is called.
function oncePerFrame(action) {
  let asked = false;
  return () => {
    if (!asked) requestAnimationFrame(() => { asked = false; action(); });
    asked = true;
  };
}
