// From messages and fields to a job.
import { api } from "./api.js";
import { button, el, fill, labelled, trouble } from "./dom.js";
import { fieldsStep } from "./fields.js";
import { jobView } from "./job.js";
import { messagesStep } from "./messages.js";
import { t } from "./words.js";

const TRIED = 10;

export function newRun(offer) {
  const options = {
    many: el("input", { type: "checkbox" }),
    instructions: el("textarea", { rows: 2 }),
    referenceDate: el("input", { type: "date" }),
    examples: el("input", { type: "file" }),
  };
  const more = Object.entries(options).map(([name, control]) => labelled(t(name), control));
  const messages = messagesStep(offer);
  const fields = fieldsStep(el("details", {}, el("summary", {}, t("more")), more));
  const [problem, trial] = [trouble(), el("div")];

  function submit(limit) {
    const form = messages.addTo(new FormData());
    form.append("schema", JSON.stringify(fields.schema()));
    for (const [name, control] of Object.entries(options)) {
      const value = { checkbox: control.checked, file: control.files?.[0] }[control.type] ?? control.value;
      if (value) form.append(name, value);
    }
    if (limit) form.append("limit", limit);
    return api("extract", "POST", form);
  }

  const tryTen = problem.guard(async () =>
    fill(trial, jobView(await submit(TRIED), { isTrial: true })).scrollIntoView(),
  );
  const runAll = problem.guard(async () => {
    location.hash = `run/${(await submit()).id}`;
    fill(trial);
  });
  const start = el(
    "section",
    { class: "card" },
    el("h2", {}, t("start")),
    el("p", { class: "quiet" }, offer.embedded ? t("staysHere") : t("goesTo", offer.models[0])),
    el("div", { class: "line" }, button(t("tryTen"), tryTen), button(t("runAll"), runAll, { class: "primary" })),
    problem,
  );
  return el("div", {}, el("h1", {}, t("headline")), messages, fields, start, trial);
}
