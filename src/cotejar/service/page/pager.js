import { button, el, fill, labelled } from "./dom.js";
import { t } from "./words.js";

/** `show(offset, total, left)` sets it. `left` counts the rows of this page that are no longer in the list. */
export function pager(size, go) {
  let [offset, pages, following] = [0, 1, size];
  const previous = button(t("previous"), () => go(Math.max(offset - size, 0)));
  const next = button(t("next"), () => go(following));
  const onchange = () => go((Math.min(Math.max(Math.trunc(page.value), 1), pages) - 1) * size);
  const page = el("input", { type: "number", min: 1, onchange });
  const last = el("span");
  const node = el("div", { class: "line pager" }, previous, labelled(t("page"), page), last, next);
  node.show = (at, total, left = 0) => {
    if (at !== offset || page !== document.activeElement) page.value = Math.ceil(at / size) + 1;
    [offset, pages, following] = [at, Math.max(Math.ceil(total / size), 1), at + size - left];
    [previous.disabled, next.disabled] = [at === 0, following >= total];
    node.hidden = previous.disabled && next.disabled;
    fill(last, t("ofPages", pages));
  };
  return node;
}
