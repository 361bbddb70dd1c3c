// One run: a job of the service, or a run of the command.
import { api, orNothing } from "../shared/api.js";
import { Erase } from "../shared/erase.js";
import { useLoaded } from "../shared/hooks.js";
import { html, Problem, Status } from "../shared/ui.js";
import { kindName, moment, t } from "../shared/words.js";
import { Job } from "./job.js";
import { Report } from "./report.js";

function CommandRun({ run }) {
  const isUnanswered = run.status === "done" && run.report?.attempts && run.report.status !== "success";
  const noRows = t("The rows of this run are in the file that it wrote.");
  return html`<div class="line small title">
      <h1>${[kindName(run.job), run.name].filter(Boolean).join(": ")}</h1>
      <${Status} status=${isUnanswered ? "noAnswer" : run.status} />
      <span class="quiet">${moment(run.started)}</span>
      <${Erase} id=${run.id} onErased=${() => (location.hash = "runs")} />
    </div>
    ${run.job === "extract" && html`<p class="card">${noRows}</p>`}
    <${Report} id=${run.id} />`;
}

export function RunScreen({ id, path, ...given }) {
  const [{ job, run } = {}, error] = useLoaded(async () => {
    const job = await api(`jobs/${id}`).catch(orNothing);
    return job ? { job } : { run: await api(`runs/${id}`) };
  }, []);
  if (!job) return run ? html`<${CommandRun} run=${run} />` : html`<${Problem} error=${error} />`;
  return html`<${Job} first=${job} ...${given} />`;
}
