// A plan's constraints as a form, to correct and solve again.
import { api } from "../shared/api.js";
import { useAction, useState } from "../shared/hooks.js";
import { typedNumber } from "../shared/numbers.js";
import { Button, html, Input, Problem } from "../shared/ui.js";
import { exact, t } from "../shared/words.js";

const WHEN = t("Only within");
const OF_EITHER = { name: t("Name"), hours: t("Hours"), minutes: t("Minutes") };
const KINDS = {
  resources: {
    title: t("People and resources"),
    keys: { ...OF_EITHER, skills: t("Can do"), available: t("Free"), busy: t("Busy") },
  },
  tasks: {
    title: t("Tasks"),
    keys: { ...OF_EITHER, needs: t("Needs"), participants: t("Must be there"), after: t("After"), windows: WHEN },
  },
};
const SPANS = ["available", "busy", "windows"];

function spanText(span) {
  if (typeof span === "string") return span;
  const { day, from, to } = Array.isArray(span) ? { from: span[0], to: span[1] } : span;
  const end = (one, otherwise) => (typeof one === "number" ? exact(one) : (one ?? otherwise));
  return [day, (from ?? to) != null && `${end(from, "0:00")}-${end(to, "24:00")}`].filter(Boolean).join(" ");
}

function written(key, value) {
  if (typeof value === "number") return exact(value);
  const items = Array.isArray(value) && typeof value[0] !== "number" ? value : value == null ? [] : [value];
  return items.map(SPANS.includes(key) ? spanText : String).join("; ");
}

function read(key, typed, label) {
  if (!typed.trim()) return undefined;
  if (key === "name") return typed.trim();
  if (key === "hours" || key === "minutes") return typedNumber(typed, label);
  const items = typed
    .split(";")
    .map((one) => one.trim())
    .filter(Boolean);
  const spanOf = (one) =>
    /^[\d.,]+ ?- ?[\d.,]+$/.test(one) ? one.split("-").map((end) => typedNumber(end, label)) : one;
  return SPANS.includes(key) ? items.map(spanOf) : items;
}

/** What was not typed over goes back exactly as it came. */
const changed = ({ typed = {}, ...given }, labels) => ({
  ...given,
  ...Object.fromEntries(Object.entries(typed).map(([key, text]) => [key, read(key, text, labels[key])])),
});

function Boxes({ labels, item, onItem }) {
  const box = ([key, label]) =>
    html`<${Input}
      label=${label}
      inputmode=${key === "hours" || key === "minutes" ? "decimal" : null}
      value=${item.typed?.[key] ?? written(key, item[key])}
      onValue=${(text) => onItem({ ...item, typed: { ...item.typed, [key]: text } })}
    />`;
  return Object.entries(labels).map(box);
}

export function Constraints({ mission, constraints }) {
  const [all, setAll] = useState({ resources: [], tasks: [], ...constraints });
  const [guard, error] = useAction();
  const solve = guard(async () => {
    const lists = Object.entries(KINDS).map(([kind, { keys }]) => [kind, all[kind].map((item) => changed(item, keys))]);
    const job = await api("plan", "POST", {
      mission,
      constraints: { ...changed(all, { windows: WHEN }), ...Object.fromEntries(lists) },
    });
    location.hash = `run/${job.id}`;
  });
  function list([kind, { title, keys }]) {
    const set = (items) => setAll({ ...all, [kind]: items });
    const row = (item, at) =>
      html`<fieldset class="line field" aria-label=${item.name}>
        <${Boxes} labels=${keys} item=${item} onItem=${(now) => set(all[kind].with(at, now))} />
        <${Button} class="plain" aria-label=${t("Remove")} onClick=${() => set(all[kind].toSpliced(at, 1))}>✕<//>
      </fieldset>`;
    return html`<h3>${title}</h3>
      ${all[kind].map(row)}
      <${Button} class="plain" onClick=${() => set([...all[kind], {}])}>+ ${t("Add a line")}<//>`;
  }
  return html`<details class="constraints">
    <summary>${t("Correct what was read")}</summary>
    <form onSubmit=${solve}>
      <p class="quiet">
        ${t("Put ; between several. Write a time as “Monday 9:00-14:00” or “9:00-14:00”, or as “0-8” for hours from the start.")}
      </p>
      ${Object.entries(KINDS).map(list)}
      <h3>${t("All the work")}</h3>
      <${Boxes} labels=${{ windows: WHEN }} item=${all} onItem=${setAll} />
      <div class="line"><button class="primary">${t("Solve again")}</button></div>
      <${Problem} error=${error} />
    </form>
  </details>`;
}
