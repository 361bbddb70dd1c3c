// From messages and fields to a job: a trial, the whole pile, or a lesson.
import { Job } from "../run/job.js";
import { Meter } from "../shared/meter.js";
import { api, form, orNothing, query } from "../shared/api.js";
import { useAction, useFocus, useLayoutEffect, useLoaded, useRef, useState } from "../shared/hooks.js";
import { useKept, useKeptLarge } from "../shared/kept.js";
import { Button, Check, Choice, FileButton, html, Input, Problem, Warnings } from "../shared/ui.js";
import { number, t } from "../shared/words.js";
import { Fields, OneFile } from "./fields.js";
import { Messages } from "./messages.js";
import { fieldsOf, schemaOf } from "./schema.js";
import { useSources } from "./sources.js";

const TRIED = 10;
const READERS = [
  ["reader", t("The taught reader", "El lector enseñado")],
  ["both", t("It, then the model", "Él, y luego el modelo")],
  ["model", t("The language model", "El modelo de lenguaje")],
];

const fileOf = ({ name, base64 }) => new File([Uint8Array.from(atob(base64), (one) => one.charCodeAt(0))], name);

/** Tells one form from another, its files included. */
function signature(...parts) {
  const text = JSON.stringify(parts, (_, one) => (one instanceof File ? [one.name, one.size, one.lastModified] : one));
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return hash;
}

function Trial({ id, isOld }) {
  const [job] = useLoaded(() => api(`jobs/${id}`).catch(orNothing), [id]);
  const [place, go] = useState({});
  const outdated = t(
    "This trial is old: the messages or the fields have changed since. Try again to see what they give now.",
    "Esta prueba es antigua: los mensajes o los campos han cambiado. Prueba otra vez para ver qué dan ahora.",
  );
  return (
    job &&
    html`<div class=${isOld ? "old" : null}>
      <h2>${isOld ? t("Old trial", "Prueba antigua") : t("Trial", "Prueba")}</h2>
      <${Warnings} lines=${[isOld && outdated]} />
      <${Job} first=${job} place=${place} go=${go} isTrial />
    </div>`
  );
}

function Imported({ added, noRecord, warnings }) {
  const empty = t(
    `Rows with nothing filled in, which teach that their message holds no record: ${number(noRecord)}. If they were only still to do, erase the task and send the sheet without them.`,
    `Filas sin rellenar, que enseñan que su mensaje no tiene registro: ${number(noRecord)}. Si solo estaban por hacer, borra la tarea y envía la hoja sin ellas.`,
  );
  return html`<p role="status">${t(`Answers read: ${number(added)}`, `Respuestas leídas: ${number(added)}`)}</p>
    <${Warnings} lines=${[noRecord > 0 && empty, ...warnings]} />`;
}

function whereTheyGo(offer, who) {
  if (offer.embedded || who === "reader")
    return t("The messages don't leave the service's machine.", "Los mensajes no salen del equipo del servicio.");
  if (offer.models[0].startsWith("local"))
    return t(
      "If the service's own model fails, the messages go to a hosted one. Names are not masked.",
      "Si falla el modelo del propio servicio, los mensajes se envían a uno externo. Los nombres no se ocultan.",
    );
  return t(
    `The messages go to ${offer.models[0]}, with emails, phones, IBANs, cards and DNIs masked. Names are not masked.`,
    `Los mensajes se envían a ${offer.models[0]}, con correos, teléfonos, IBAN, tarjetas y DNI ocultos. Los nombres no se ocultan.`,
  );
}

export function Extraction({ offer, place, go }) {
  const [fields, setFields] = useKept("fields", [{}]);
  const [options, setOptions] = useKept("options", {});
  const [extras, setExtras] = useKeptLarge("extras", { catalogues: {} });
  const [trial, setTrial] = useKept("trial", {});
  const sources = useSources(offer, options.attachments);
  const [version, setVersion] = useState(0);
  const [tasks = []] = useLoaded(async () => (await api("tasks")).tasks, [version]);
  const [imported, setImported] = useState();
  const [guard, error] = useAction();
  const [focus, trialPlace] = [useFocus(), useRef()];

  const title = options.task?.trim();
  const task = tasks.find((one) => one.name === title);
  const who = task?.meter ? (options.who ?? "reader") : "model";
  const bound = (name) => ({
    value: options[name],
    onValue: (value) => setOptions((before) => ({ ...before, [name]: value })),
  });

  const open = guard(async (name) => {
    const { schema, catalogue, rule, compute, many, instructions, keepDoubtful } = await api(`task?${query({ name })}`);
    setFields(fieldsOf(schema, Object.keys(catalogue), compute));
    const rules = [...(schema["x-rules"] ?? []), ...rule].join("\n");
    const kept = { task: name, many, instructions: instructions ?? "", keepDoubtful, rules };
    setOptions({ attachments: options.attachments, ...kept });
    setExtras({
      catalogues: Object.fromEntries(Object.entries(catalogue).map(([field, one]) => [field, fileOf(one)])),
    });
    setImported();
  });
  useLayoutEffect(() => void (place.task && open(place.task).then(() => go({}))), [place.task]);

  function definition() {
    const schema = schemaOf(fields, options.rules);
    const catalogued = fields.filter((field) => field.kind === "catalogue").map((field) => field.name.trim());
    const lacking = catalogued.find((name) => !extras.catalogues[name]);
    if (lacking) throw new Error(t(`Choose the catalogue of ${lacking}.`, `Elige el catálogo de ${lacking}.`));
    const { many, instructions, keepDoubtful } = options;
    const catalogues = catalogued.map((name) => [`catalogue.${name}`, extras.catalogues[name]]);
    return { task: title, schema, many, instructions, keepDoubtful, ...Object.fromEntries(catalogues) };
  }

  async function submit(more) {
    const { attachments, referenceDate } = options;
    const sendLabels = !offer.embedded && task?.labels > 0 && options.sendLabels;
    const readers = { reader: who !== "model", modelType: who === "reader" ? "none" : null };
    const learn = who === "model" && options.learn;
    const values = { ...sources.request(), ...definition(), ...readers, learn, attachments, referenceDate };
    return api("extract", "POST", form({ ...values, examples: extras.examples, sendLabels, ...more }));
  }

  function needTitle() {
    if (title) return;
    focus(() => document.querySelector("[name=task]"));
    throw new Error(
      t(
        "Give the task a title first: what you teach is kept under it.",
        "Pon antes un título a la tarea: lo que enseñes se guarda con él.",
      ),
    );
  }

  const now = signature(
    fields,
    options,
    extras,
    sources.text,
    sources.list.map((one) => [one.file, one.options]),
  );
  const tryTen = guard(async () => {
    setTrial({ id: (await submit({ limit: TRIED })).id, signature: now });
    focus(() => trialPlace.current);
  });
  const leaveFor = (job, tab = "") => (setTrial({}), setTimeout(() => (location.hash = `run/${job.id}${tab}`)));
  const runAll = guard(async () => leaveFor(await submit()));
  const teach = guard(async () => {
    needTitle();
    leaveFor(await submit({ start: false, reader: false, modelType: null, learn: false }), "?tab=teach");
  });
  const learnFrom = guard(async (labels) => {
    needTitle();
    setImported(
      await api("learn", "POST", form({ ...definition(), files: labels, referenceDate: options.referenceDate })),
    );
    setVersion(version + 1);
  });
  const setCatalogue = (name, file) => setExtras({ ...extras, catalogues: { ...extras.catalogues, [name]: file } });

  return html`<h1>${t("Turn messages into checked records", "Convierte mensajes en registros comprobados")}</h1>
    <section class="card line">
      <${Input}
        wide
        name="task"
        maxlength="200"
        label=${t("Title of the task, to find it next week (optional)", "Título de la tarea, para encontrarla otro día (opcional)")}
        ...${bound("task")}
      />
      ${
        tasks.length > 0 &&
        html`<${Choice}
          label=${t("Or open one", "O abre una")}
          options=${[[undefined, ""], ...tasks.map((one) => [one.name, one.name])]}
          value=${task?.name}
          onValue=${(name) => name && open(name)}
        />`
      }
    </section>
    <${Messages} sources=${sources}>
      ${
        sources.list.some((one) => /\.(eml|mbox|msg)$/i.test(one.file.name)) &&
        html`<${Check}
          label=${t("Read the mails' attachments too", "Leer también los adjuntos de los correos")}
          ...${bound("attachments")}
        />`
      }
    <//>
    <${Fields} fields=${fields} setFields=${setFields} catalogues=${extras.catalogues} setCatalogue=${setCatalogue}>
      <details>
        <summary>${t("More options", "Más opciones")}</summary>
        <${Check}
          label=${t("A message may hold several records", "Un mensaje puede tener varios registros")}
          ...${bound("many")}
        />
        <${Check}
          label=${t("Save doubtful records too, marked for review", "Guardar también los registros dudosos, marcados para revisar")}
          ...${bound("keepDoubtful")}
        />
        <${Check}
          label=${t("Let a reader learn from the model and take over", "Que un lector aprenda del modelo y lo releve")}
          ...${bound("learn")}
        />
        <${Input}
          as="textarea"
          rows="2"
          label=${t("Rules that a record must keep, one a line", "Reglas que debe cumplir un registro, una por línea")}
          placeholder=${t("amount == quantity * price", "importe == cantidad * precio")}
          ...${bound("rules")}
        />
        <${Input}
          as="textarea"
          rows="2"
          label=${t("What else the model should know", "Qué más debe saber el modelo")}
          ...${bound("instructions")}
        />
        <${Input}
          type="date"
          label=${t("The day that “tomorrow” counts from", "El día desde el que se cuenta «mañana»")}
          ...${bound("referenceDate")}
        />
        <${OneFile}
          label=${t("Examples, such as exported corrections", "Ejemplos, como las correcciones exportadas")}
          name=${extras.examples?.name}
          onFile=${(examples) => setExtras({ ...extras, examples })}
        />
      </details>
    <//>
    <section class="card">
      <h2>${t("3. Teach it, or run", "3. Enséñale, o ejecuta")}</h2>
      <p class="quiet">
        ${t(
          "A reader that you teach needs no key, and reads a pile in seconds. Show it some messages, or a spreadsheet with a column for the message and one for each field.",
          "Un lector al que enseñas no necesita clave y lee un montón en segundos. Muéstrale algunos mensajes, o una hoja con una columna para el mensaje y otra para cada campo.",
        )}
      </p>
      <div class="line">
        <${Button} onClick=${teach}>${t("Teach it with my messages", "Enseñarle con mis mensajes")}<//>
        <${FileButton}
          multiple
          label=${t("Teach it from a filled-in spreadsheet", "Enseñarle con una hoja ya rellena")}
          onFiles=${learnFrom}
        />
      </div>
      ${imported && html`<${Imported} ...${imported} />`} ${task?.labels > 0 && html`<${Meter} task=${task} />`}
      <hr />
      ${task?.meter && html`<${Choice} label=${t("Who reads", "Quién lee")} options=${READERS} ...${bound("who")} />`}
      <p class="quiet">${whereTheyGo(offer, who)}</p>
      ${
        task?.labels > 0 &&
        !offer.embedded &&
        who !== "reader" &&
        html`<${Check}
          label=${t("Also send it some of the messages that I taught, as examples", "Enviarle también algunos de los mensajes que he enseñado, como ejemplos")}
          ...${bound("sendLabels")}
        />`
      }
      <div class="line">
        <${Button} onClick=${tryTen}>${t("Try ten", "Probar con diez")}<//>
        <${Button} class="primary" onClick=${runAll}>${t("Run all", "Ejecutar todo")}<//>
      </div>
      <${Problem} error=${error} />
    </section>
    <div ref=${trialPlace} tabindex="-1" class="trial">
      ${trial.id && html`<${Trial} key=${trial.id} id=${trial.id} isOld=${trial.signature !== now} />`}
    </div>`;
}
