// One run: a job of the service, or a run of the command.
import { api, orNothing } from "../shared/api.js";
import { Erase } from "../shared/erase.js";
import { useLoaded } from "../shared/hooks.js";
import { html, Problem } from "../shared/ui.js";
import { kindName, moment, paid, statusName, t } from "../shared/words.js";
import { Job } from "./job.js";
import { Report } from "./report.js";

function CommandRun({ run }) {
  const isUnanswered = run.status === "done" && run.report?.attempts && run.report.status !== "success";
  const facts = ["", moment(run.started), run.model, paid(run)].join(" · ");
  const noRows = t(
    "A run of the command keeps its rows in its own output.",
    "Una ejecución del comando guarda sus filas en su propia salida.",
  );
  return html`<h1>${[kindName(run.job), run.name].filter(Boolean).join(": ")}</h1>
    <section class="card">
      <div class="line small spread">
        <p><strong>${statusName(isUnanswered ? "noAnswer" : run.status)}</strong>${facts}</p>
        <${Erase} id=${run.id} onErased=${() => (location.hash = "runs")} />
      </div>
      <${Problem} error=${isUnanswered && run.report.response} />
      ${run.job === "extract" && html`<p class="quiet">${noRows}</p>`}
    </section>
    <${Report} id=${run.id} />`;
}

export function RunScreen({ id, path, ...given }) {
  const [{ job, run } = {}, error] = useLoaded(async () => {
    const job = await api(`jobs/${id}`).catch(orNothing);
    return job ? { job } : { run: await api(`runs/${id}`) };
  }, []);
  if (!job) return run ? html`<${CommandRun} run=${run} />` : html`<${Problem} error=${error} />`;
  return html`<h1>${job.name || kindName(job.kind)}</h1>
    <${Job} first=${job} ...${given} />`;
}
