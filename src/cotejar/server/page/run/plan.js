// A plan's verdict, with its schedule as a timeline.
import { html, Table, Warnings } from "../shared/ui.js";
import { exact, language, number, t } from "../shared/words.js";
import { Markdown } from "./markdown.js";

const DAYS = [/^(mon|lun)/i, /^(tue|mar)/i, /^(wed|mi)/i, /^(thu|jue)/i, /^(fri|vie)/i, /^s[aá]/i, /^(sun|dom)/i];
const HOURS_BETWEEN_TICKS = [0.25, 0.5, 1, 2, 3, 4, 6, 12, 24, 48, 168];
const MOST_TICKS = 8;
const VERDICTS = {
  feasible: t("Feasible", "Viable"),
  infeasible: t("Infeasible", "Inviable"),
  unchecked: t("Not checked by the solver", "Sin comprobar por el solucionador"),
};

const weekdayOf = (time) => DAYS.findIndex((name) => name.test(time));

/** Hours from a number, or from a text such as "Monday 09:30 (+1 week)". */
function hoursOf(time) {
  if (typeof time === "number") return time;
  const [, hour, minute, shift = 0, unit] = /(\d+):(\d+)(?: \(([-+]\d+) (\w+)\))?/.exec(time);
  const day = Math.max(weekdayOf(time), 0) + Number(shift) * (unit === "week" ? 7 : 1);
  return day * 24 + Number(hour) + minute / 60;
}

/** Writes hours as `sample` is written, in the page's language. */
function clockLike(sample, weekday) {
  if (typeof sample === "number") return (hours) => `${number(hours)} h`;
  const hasDays = weekdayOf(sample) >= 0;
  return (hours) => {
    // That year began on a Monday.
    const moment = new Date(Date.UTC(2024, 0, 1, 0, Math.round(hours * 60)));
    const style = {
      timeZone: "UTC",
      hourCycle: "h23",
      hour: "2-digit",
      minute: "2-digit",
      ...(hasDays && { weekday }),
    };
    const later = Math.floor(hours / (hasDays ? 168 : 24));
    const unit = hasDays ? t("wk", "sem.") : "d";
    return moment.toLocaleString(language, style) + (later ? ` (${later > 0 ? "+" : ""}${later} ${unit})` : "");
  };
}

function Timeline({ schedule }) {
  const [from, to] = [
    Math.min(...schedule.map((row) => hoursOf(row.start))),
    Math.max(...schedule.map((row) => hoursOf(row.end))),
  ];
  const step =
    HOURS_BETWEEN_TICKS.find((hours) => (to - from) / hours <= MOST_TICKS) ??
    Math.ceil((to - from) / MOST_TICKS / 168) * 168;
  const first = Math.floor(from / step) * step;
  const ticks = Array.from({ length: Math.max(Math.ceil((to - first) / step), 1) }, (_, at) => first + at * step);
  const share = (hours) => `${(100 * hours) / (ticks.length * step)}%`;
  const clock = clockLike(schedule[0].start, "short");
  const bar = ({ task, start, end }) =>
    html`<span
      title=${task}
      style=${{ left: share(hoursOf(start) - first), width: share(hoursOf(end) - hoursOf(start)) }}
      >${task}</span
    >`;
  const lanes = [...Map.groupBy(schedule, (row) => row.resource ?? row.task)];
  // The table under it says the same.
  return html`<div class="timeline" aria-hidden="true" style=${{ "--tick": share(step) }}>
    <ol class="axis">
      ${ticks.map((hours) => html`<li>${clock(hours)}</li>`)}
    </ol>
    ${lanes.map(
      ([name, rows]) =>
        html`<span>${name}</span>
          <div>${rows.map(bar)}</div>`,
    )}
  </div>`;
}

function Listed({ title, lines }) {
  return (
    lines.length > 0 &&
    html`<h3>${title}</h3>
      <ul>
        ${lines.map((line) => html`<li>${line}</li>`)}
      </ul>`
  );
}

function lacking({ needs, hours }) {
  const what = needs === "time" ? t("time", "tiempo") : needs;
  return t(`Hours of ${what} short: ${exact(hours)}`, `Horas de ${what} que faltan: ${exact(hours)}`);
}

export function Plan({
  verdict,
  reason,
  schedule,
  deficits,
  conflicts,
  changes,
  constraints_source,
  final_plan,
  disagreements = [],
}) {
  const time = (given) => clockLike(given, "long")(hoursOf(given));
  const extracted = t(
    "The constraints were drawn from the mission by the model.",
    "El modelo sacó las restricciones de la misión.",
  );
  return html`<section class="card">
    <h2>${VERDICTS[verdict]}</h2>
    <${Warnings} lines=${[reason, constraints_source === "extracted" && extracted, ...deficits.map(lacking)]} />
    ${
      schedule.length > 0 &&
      html`<${Timeline} schedule=${schedule} />
        <${Table}
          headers=${t(["Task", "Who", "From", "To"], ["Tarea", "Quién", "Desde", "Hasta"])}
          rows=${schedule.map((row) => [row.task, row.resource, time(row.start), time(row.end)])}
        />`
    }
    <${Listed} title=${t("These can't all hold", "No se puede cumplir todo esto")} lines=${conflicts} />
    <${Listed} title=${t("What would make it feasible", "Qué lo haría viable")} lines=${changes} />
    ${
      final_plan &&
      html`<h3>${t("The model's plan, which is not checked", "El plan del modelo, que no está comprobado")}</h3>
        <${Warnings} lines=${disagreements} />
        <${Markdown} text=${final_plan} />`
    }
  </section>`;
}
