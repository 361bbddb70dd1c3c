// What a task was taught, on the workbench. The labels that look wrong come first.
import { Bench, lineOf } from "../run/bench.js";
import { linesOf } from "../run/draft.js";
import { plain } from "../run/evidence.js";
import { api, query } from "../shared/api.js";
import { useLoaded, useMemo, useState } from "../shared/hooks.js";
import { MeterLine } from "../shared/meter.js";
import { ask, html, Problem, Search } from "../shared/ui.js";
import { folded, nameFieldsOf, t } from "../shared/words.js";

export function Labels({ place, go }) {
  const name = place.task;
  const [changes, setChanges] = useState(0);
  // Labels that changed since the reader was learnt would have the wrong suspects, so it is learnt first.
  const [task] = useLoaded(() => api("learn", "POST", { task: name }).catch(() => null), [name, changes]);
  const [changed, setChanged] = useState(new Map());
  const [found, error] = useLoaded(() => api(`labels?${query({ task: name })}`), [name, Boolean(task) && !changes]);
  nameFieldsOf(found?.form.schema);
  const rows = useMemo(
    () => new Map([...(found?.rows ?? []).map((row) => [row.position, row]), ...changed].filter(([, row]) => row)),
    [found, changed],
  );
  const lines = useMemo(() => {
    const terms = folded(place.q ?? "").split(/\s+/);
    const isFound = ({ text, records }) => {
      const words = folded(`${text} ${plain(records.map((one) => one.data))}`);
      return terms.every((term) => words.includes(term));
    };
    const kept = (found?.rows ?? []).filter((row) => changed.get(row.position) !== null && isFound(row));
    return kept.flatMap(({ position }) => linesOf(rows.get(position)).map((_, at) => lineOf(position, at)));
  }, [rows, place.q]);
  const change = (position, row) => (
    setChanged((before) => new Map(before).set(position, row)),
    setChanges((count) => count + 1)
  );

  async function remove(positions) {
    const count = positions.length;
    const question = t("Remove these answers ({count}) from what the task was taught?", { count });
    if (!(await ask(question, [[true, t("Remove"), "danger"]]))) return;
    for (const position of positions) {
      await api(`labels/${position}`, "DELETE");
      change(position, null);
    }
    return { said: t("Removed: {count}", { count }) };
  }
  const count = lines.length;
  return html`<div class="line small toolbar">
      <h1>${t("What {name} was taught", { name })}</h1>
      ${task && html`<${MeterLine} meter=${task.meter} />`}
      <${Search} value=${place.q} onValue=${(q) => go({ ...place, q })} />
    </div>
    <${Problem} error=${error} />
    ${
      found &&
      html`<${Bench}
        view=${place.q}
        form=${found.form}
        lines=${lines}
        rows=${rows}
        pathOf=${(row) => `labels/${row.position}`}
        onSaved=${(row) => change(row.position, { ...row, suspect: [] })}
        actions=${[[t("Remove them"), remove, "danger"]]}
        buttonsFor=${(row) => [[t("Remove"), () => remove([row.position]), "danger"]]}
        status=${t("Lines: {count}", { count })}
      />`
    }`;
}
