// Teaching: the most useful message next, with the reader's best guess to confirm or to mend.
import { api, query } from "../shared/api.js";
import { useAction, useLatest, useLayoutEffect, usePolling, useRef, useState } from "../shared/hooks.js";
import { Meter } from "../shared/meter.js";
import { Button, Check, html, Problem } from "../shared/ui.js";
import { t } from "../shared/words.js";
import { Editor, startOf } from "./editor.js";

const [POLL_MS, MOST_SKIPPED] = [1000, 200];

/** The task's meter and the messages to teach next, kept fresh while the reader learns. */
export function useLesson(job, isOn, skip = []) {
  const [lesson, setLesson] = useState();
  const [error, setError] = useState();
  const [latest, asked] = [useLatest(skip), useRef(0)];
  async function load() {
    const mine = ++asked.current;
    try {
      const found = await api(`jobs/${job.id}/lesson?${query({ skip: latest.current.slice(-MOST_SKIPPED) })}`);
      if (mine === asked.current) (setLesson(found), setError());
    } catch (failure) {
      setError(failure);
    }
  }
  useLayoutEffect(() => void (isOn && load()), [isOn, job.done, job.result.rejected, job.result.records, skip.length]);
  usePolling(isOn && Boolean(error ?? lesson?.task.learning), POLL_MS, load);
  return [lesson, error];
}

/** The meter, and the button that puts what was taught to use. */
export function ReadPile({ job, task, offer, onJob }) {
  const [withModel, setWithModel] = useState(false);
  const [guard, error] = useAction();
  const read = guard(async () => onJob(await api(`jobs/${job.id}/reread`, "POST", { model: withModel })));
  const model = offer.embedded ? t("the embedded model", "el modelo integrado") : offer.models[0];
  const isHeld = job.status === "held";
  return html`<section class="card">
    <${Meter} task=${task} />
    <div class="line">
      <${Button} class=${isHeld ? "primary" : null} disabled=${!task.meter && !withModel} onClick=${read}>
        ${isHeld ? t("Read the whole pile", "Leer todo el montón") : t("Read the unsettled ones again", "Volver a leer los no resueltos")}
      <//>
      <${Check}
        value=${withModel}
        onValue=${setWithModel}
        label=${t(`Give what it doubts to ${model}`, `Que lo dudoso lo lea ${model}`)}
      />
    </div>
    <${Problem} error=${error} />
  </section>`;
}

export function Teach({ job, offer, refresh, onJob }) {
  // Those that were answered or skipped here, as they were left.
  const [passed, setPassed] = useState([]);
  const [lesson, error] = useLesson(
    job,
    true,
    passed.map((row) => row.position),
  );
  // The one on show stays, whatever the reader learns meanwhile.
  const shown = useRef();
  shown.current ??= lesson?.rows.find((one) => !passed.some((row) => row.position === one.position));
  const row = shown.current;

  function pass(left) {
    shown.current = null;
    setPassed([...passed, left]);
    if (left.corrected) refresh();
  }
  function back() {
    shown.current = passed.at(-1);
    setPassed(passed.slice(0, -1));
  }
  const start = row && (row.guess ?? startOf(row));
  const isKnown = row && (row.guess != null || row.corrected);
  const focusOn = start?.length ? "save" : isKnown ? "none" : "field";
  return html`<p class="quiet">
      ${t(
        "Enter confirms what is filled in. To mend a field, type, or select words in the message and press the field's number.",
        "Intro confirma lo que está puesto. Para arreglar un campo, escribe, o selecciona palabras del mensaje y pulsa el número del campo.",
      )}
    </p>
    ${
      row &&
      html`<article class="card pair lesson" tabindex="-1" key=${row.position}>
        <${Editor}
          job=${job}
          row=${row}
          start=${start}
          focusOn=${focusOn}
          saveLabel=${t("Confirm", "Confirmar")}
          onSaved=${pass}
          above=${focusOn === "none" && html`<p class="badge">${t("It seems to hold no record.", "Parece que no hay registro.")}</p>`}
        >
          <${Button} onClick=${() => pass(row)}>${t("Skip", "Saltar")}<//>
          ${passed.length > 0 && html`<${Button} onClick=${back}>${t("Back", "Atrás")}<//>`}
        <//>
      </article>`
    }
    ${lesson?.rows.length === 0 && !row && html`<p class="card">${t("No message is left to teach.", "No quedan mensajes por enseñar.")}</p>`}
    <${Problem} error=${error} />
    ${lesson && html`<${ReadPile} job=${job} task=${lesson.task} offer=${offer} onJob=${onJob} />`}`;
}
