// Elements are built from text nodes alone: nothing here parses HTML.

export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, label);

export const labelled = (label, control) =>
  control.type === "checkbox"
    ? el("label", { class: "check" }, control, label)
    : el("label", {}, el("span", {}, label), control);

export function select(options, value, attributes = {}) {
  const choices = options.map(([key, label]) => el("option", { value: key, selected: key === value }, label));
  return el("select", attributes, choices);
}

export function table(headers, rows) {
  const head = el(
    "tr",
    {},
    headers.map((header) => el("th", { scope: "col" }, header)),
  );
  const body = rows.map((row) =>
    el(
      "tr",
      {},
      row.map((cell) => el("td", {}, cell)),
    ),
  );
  return el("div", { class: "scroll", tabindex: 0 }, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
}

export const warnings = (lines) => lines.map((line) => el("p", { class: "warning" }, line));

/** A place for an error, and `guard(work)`: a handler that shows its failure there and doesn't run twice at once. */
export function trouble() {
  const box = el("p", { class: "error", role: "alert" });
  box.guard = (work) => {
    let isBusy = false;
    return async (event) => {
      if (event?.type === "submit") event.preventDefault();
      if (isBusy) return;
      const source = event?.currentTarget;
      isBusy = true;
      source?.setAttribute("aria-busy", "true");
      fill(box);
      try {
        await work(event);
      } catch (error) {
        fill(box, error.message);
      }
      isBusy = false;
      source?.removeAttribute("aria-busy");
    };
  };
  return box;
}
