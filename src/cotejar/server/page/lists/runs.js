// Every run of the ledger, the command's too.
import { api } from "../shared/api.js";
import { Erase } from "../shared/erase.js";
import { useLoaded, useState } from "../shared/hooks.js";
import { html, Nothing, Pager, Problem, Status, Table } from "../shared/ui.js";
import { kindName, moment, number, t } from "../shared/words.js";

const PAGE = 20;
const HEADERS = [t("Run"), t("Started"), t("Status"), ""];

function About({ run: { id, job, name, trial, jobStatus, counts } }) {
  const [saved, rejected] = [counts.saved ?? 0, counts.rejected ?? 0].map((count) => number(count));
  const facts = [
    job === "extract" && t("saved: {saved} · rejected: {rejected}", { saved, rejected }),
    !jobStatus && t("summary only"),
    id.slice(0, 8),
  ];
  return html`<a href="#run/${id}">${[kindName(trial ? "trial" : job), name].filter(Boolean).join(": ")}</a>
    <p class="quiet id">${facts.filter(Boolean).join(" · ")}</p>`;
}

export function PastRuns({ place, go }) {
  const offset = Number(place.offset) || 0;
  const [erased, setErased] = useState(0);
  const [found, error] = useLoaded(() => api(`runs?unstarted=true&limit=${PAGE}&offset=${offset}`), [offset, erased]);
  const rows = found?.runs.map((run) => [
    html`<${About} run=${run} />`,
    moment(run.started),
    html`<${Status} status=${run.jobStatus ?? run.status} />`,
    html`<div class="small">
      <${Erase} key=${run.id} id=${run.id} onErased=${() => setErased((count) => count + 1)} />
    </div>`,
  ]);
  const turn = (to) => go({ offset: to || null });
  return html`<h1>${t("Past runs")}</h1>
    <section class="card">
      <${Problem} error=${error} />
      ${
        found &&
        html`${rows.length ? html`<${Table} isStacked headers=${HEADERS} rows=${rows} />` : html`<${Nothing} />`}
          <${Pager}
            size=${PAGE}
            offset=${offset}
            total=${found.total}
            hasNext=${offset + PAGE < found.total}
            onOffset=${turn}
            onNext=${() => turn(offset + PAGE)}
          />`
      }
    </section>`;
}
