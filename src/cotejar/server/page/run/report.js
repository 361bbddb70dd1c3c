// What a run paid, a code task's answer, attempts and files, and a plan's verdict.
import { api, download, orNothing, pictureUrl } from "../shared/api.js";
import { useAction, useLoaded } from "../shared/hooks.js";
import { Button, html, Problem, Table, Warnings } from "../shared/ui.js";
import { money, number, originsOf, t } from "../shared/words.js";
import { Plan } from "./plan.js";

const PICTURE = /\.(png|jpe?g|gif|webp)$/i;
const MOST_PICTURES = 20;
const STEPS = {
  extract: t("Reading", "Lectura"),
  pack: t("Reading", "Lectura"),
  steps: t("Steps", "Pasos"),
  analysis: t("Analysis", "Análisis"),
  constraints: t("Constraints", "Restricciones"),
  synthesis: t("Writing the plan", "Redacción del plan"),
  program: t("Writing the program", "Escritura del programa"),
  execution: t("Running it", "Ejecución"),
  check: t("Checking it", "Comprobación"),
  review: t("Review", "Revisión"),
};

function Picture({ name, path }) {
  const [url] = useLoaded(() => pictureUrl(path), [path]);
  return url && html`<img alt=${name} src=${url} onLoad=${() => URL.revokeObjectURL(url)} />`;
}

function Answer({ id, report }) {
  const [guard, error] = useAction();
  const names = Object.keys(report.files);
  const route = (name) => `runs/${id}/files/${name.split("/").map(encodeURIComponent).join("/")}`;
  // Its last line is where the command saved the files.
  const printed = names.length ? report.response?.replace(/(^|\n\n)Files: .*$/, "") : report.response;
  const unverified = t(
    "The program ended without a fault, but nothing has checked its answer.",
    "El programa terminó sin fallos, pero nada ha comprobado su resultado.",
  );
  return html`<section class="card">
    <h2>${report.verified ? t("Verified", "Verificado") : t("Ran, not verified", "Ejecutado, sin verificar")}</h2>
    <${Warnings} lines=${[!report.verified && unverified]} />
    <p class="lines">${printed}</p>
    ${names
      .filter((name) => PICTURE.test(name))
      .slice(0, MOST_PICTURES)
      .map((name) => html`<${Picture} name=${name} path=${route(name)} />`)}
    <div class="line">
      ${names.map((name) => html`<${Button} onClick=${guard(() => download(route(name)))}>${name}<//>`)}
    </div>
    <${Problem} error=${error} />
  </section>`;
}

function Attempt({ attempt, code, output, error, isLast }) {
  const block = (text, kind) => Boolean(text) && html`<pre class=${kind} tabindex="0">${text}</pre>`;
  const end = error ? t("failed", "falló") : t("ran without a fault", "se ejecutó sin fallos");
  return html`<details class="card" open=${isLast}>
    <summary>${t("Attempt", "Intento")} ${attempt}: ${end}</summary>
    ${block(output, "output")} ${block(error, "error")} ${block(code)}
  </details>`;
}

/** It is read again whenever `news` changes. `result` is a job's, which holds more than its run's report. */
export function Report({ id, result, news }) {
  const [run, error] = useLoaded(() => api(`runs/${id}`).catch(orNothing), [news]);
  if (!run) return html`<${Problem} error=${error} />`;
  const { report, steps } = run;
  const rows = steps.map((one) => [
    one.step.replace(/^\w+/, (name) => STEPS[name] ?? name),
    one.model,
    ...[one.replies, one.input_tokens, one.output_tokens].map((count) => number(count)),
    money(one.cost),
  ]);
  const headers = t(
    ["Step", "Model", "Replies", "Input tokens", "Output tokens", "Cost"],
    ["Paso", "Modelo", "Respuestas", "Tokens de entrada", "Tokens de salida", "Coste"],
  );
  return html`<${Warnings} lines=${[...originsOf(result), ...(report?.warnings ?? result?.warnings ?? [])]} />
    ${report?.verdict && html`<${Plan} ...${result ?? report} />`}
    ${report?.attempts && report.status === "success" && html`<${Answer} id=${id} report=${report} />`}
    ${report?.attempts?.map((one, at, all) => html`<${Attempt} ...${one} isLast=${at === all.length - 1} />`)}
    <section class="card">
      <h2>
        ${t("Replies used, also those of earlier runs", "Respuestas usadas, también las de ejecuciones anteriores")}
      </h2>
      <${Table} headers=${headers} rows=${rows} />
    </section>`;
}
