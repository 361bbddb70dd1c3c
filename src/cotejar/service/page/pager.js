import { button, el, fill, labelled } from "./dom.js";
import { t } from "./words.js";

/** `show(offset, total)` sets it. `left` counts the rows of this page that are no longer in the list. */
export function pager(size, go) {
  let [offset, pages] = [0, 1];
  const previous = button(t("previous"), () => go(Math.max(offset - size, 0)));
  const next = button(t("next"), () => go(offset + size - node.left));
  const page = el("input", {
    type: "number",
    min: 1,
    onchange: () => go((Math.min(Math.max(Math.trunc(page.value), 1), pages) - 1) * size),
  });
  const last = el("span");
  const node = el("div", { class: "line pager" }, previous, labelled(t("page"), page), last, next);
  node.show = (at, total) => {
    [offset, pages, node.left] = [at, Math.max(Math.ceil(total / size), 1), 0];
    [page.value, previous.disabled, next.disabled] = [Math.ceil(at / size) + 1, at === 0, at + size >= total];
    node.hidden = previous.disabled && next.disabled;
    fill(last, t("ofPages", pages));
  };
  return node;
}
