// The tasks that have a title: their fields, and what they were taught.
import { api, download, query } from "../shared/api.js";
import { Erase } from "../shared/erase.js";
import { useAction, useLoaded, useState } from "../shared/hooks.js";
import { Meter } from "../shared/meter.js";
import { Button, html, Menu, Problem } from "../shared/ui.js";
import { moment, t } from "../shared/words.js";

function Task({ task, onErased }) {
  const [guard, error] = useAction();
  const named = query({ name: task.name });
  const getter = (label, what) =>
    html`<${Button} onClick=${guard(() => download(`task/${what}?${named}`))}>${label}<//>`;
  const question = t("Erase {name}, with all that it was taught? Its runs stay.", { name: task.name });
  return html`<section class="card" aria-label=${task.name}>
    <h2><a href="#?${query({ task: task.name })}">${task.name}</a></h2>
    <p class="quiet">${task.fields.join(", ")} · ${moment(task.changed)}</p>
    ${task.labels > 0 && html`<${Meter} task=${task} />`}
    <div class="line small">
      ${task.lesson && html`<a href="#run/${task.lesson}?tab=teach">${t("Go on teaching")}</a>`}
      ${task.labels > 0 && html`<a href="#labels?${query({ task: task.name })}">${t("See and correct what it was taught")}</a>`}
      <span class="gap" />
      ${
        task.labels > 0 &&
        html`<${Menu} label=${t("Download")}>
          ${getter(t("What it was taught"), "labels")} ${getter(t("The reader"), "reader")}
        <//>`
      }
      <${Erase} path=${`task?${named}`} question=${question} onErased=${onErased} />
    </div>
    <${Problem} error=${error} />
  </section>`;
}

export function Tasks() {
  const [erased, setErased] = useState(0);
  const [found, error] = useLoaded(() => api("tasks"), [erased]);
  const none = t("None yet. Give a run a title, and its fields and what you teach it are kept here.");
  return html`<h1>${t("Tasks")}</h1>
    <${Problem} error=${error} />
    ${found?.tasks.length === 0 && html`<p class="card">${none}</p>`}
    ${found?.tasks.map((task) => html`<${Task} key=${task.name} task=${task} onErased=${() => setErased(erased + 1)} />`)}`;
}
