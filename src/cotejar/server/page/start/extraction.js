// From messages and fields to a job: a trial, the whole pile, or a lesson.
import { Job } from "../run/job.js";
import { Meter } from "../shared/meter.js";
import { api, fileOf, form, orNothing, query } from "../shared/api.js";
import { useAction, useFocus, useLayoutEffect, useLoaded, useRef, useState } from "../shared/hooks.js";
import { copyOf, useKept, useKeptLarge } from "../shared/kept.js";
import { ask, Button, Check, Choice, FileButton, html, Input, Problem, Warnings } from "../shared/ui.js";
import { nameFieldsOf, t } from "../shared/words.js";
import { Fields, Names, OneFile } from "./fields.js";
import { namesOf } from "./formulas.js";
import { Messages } from "./messages.js";
import { previewOf } from "./preview.js";
import { apart, fieldsOf, schemaOf } from "./schema.js";
import { SheetToTeach } from "./sheets.js";
import { useSources } from "./sources.js";

const TRIED = 10;
const READERS = [
  ["reader", t("The taught reader")],
  ["both", t("It, then the model")],
  ["model", t("The language model")],
];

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
  );
  return (
    job &&
    html`<div class=${isOld ? "old" : null}>
      <h2>${isOld ? t("Old trial") : t("Trial")}</h2>
      <${Warnings} lines=${[isOld && outdated]} />
      <${Job} first=${job} place=${place} go=${go} isTrial />
    </div>`
  );
}

function Imported({ added, noRecord, warnings }) {
  return html`<p role="status">
      ${t("Answers read: {added}. Of those, messages with no record: {noRecord}.", { added, noRecord })}
    </p>
    <${Warnings} lines=${warnings} />`;
}

function whereTheyGo(offer, who) {
  if (offer.embedded || who === "reader") return t("The messages don't leave the service's machine.");
  if (offer.models[0].startsWith("local"))
    return t("If the service's own model fails, the messages go to a hosted one. Names are not masked.");
  return t("The messages go to {models}, with emails, phones, IBANs, cards and DNIs masked. Names are not masked.", {
    models: offer.models[0],
  });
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
  const [sheets, setSheets] = useState([]);
  const [guard, error] = useAction();
  const [guardOffer, offerError] = useAction();
  const [columns = {}] = useLoaded(async () => {
    const columnsOf = async ([name, file]) => [name, file && (await previewOf(file).catch(() => null))?.columns];
    return Object.fromEntries(await Promise.all(Object.entries(extras.catalogues).map(columnsOf)));
  }, [extras.catalogues]);
  const names = namesOf(fields, columns);
  nameFieldsOf(options.rest);
  const [focus, trialPlace] = [useFocus(), useRef()];

  const title = options.task?.trim();
  const task = tasks.find((one) => one.name === title);
  const who = task?.meter ? (options.who ?? "reader") : "model";
  const bound = (name) => ({
    value: options[name],
    onValue: (value) => setOptions((before) => ({ ...before, [name]: value })),
  });

  /** What the form has no controls for goes back with it. */
  function takeRest({ type, properties, required, additionalProperties, "x-rules": rules = [], ...rest }, more = []) {
    setOptions((before) => ({ ...before, rest, rules: [...rules, ...more].join("\n") }));
  }
  const offered = (load) =>
    guardOffer(async () => {
      const question = t("Replace the fields that you have described?");
      if (fields.some((one) => one.name?.trim()) && !(await ask(question, [[true, t("Replace them"), "danger"]])))
        return;
      const schema = await load();
      setFields(fieldsOf(schema));
      takeRest(schema);
      setOptions((before) => ({ ...before, opened: null }));
    });
  const suggested = async () => (await api("suggest", "POST", form(sources.request()))).schema;

  async function load(name) {
    const { schema, catalogue, rule, compute, many, instructions, keepDoubtful, unique } = await api(
      `task?${query({ name })}`,
    );
    setFields(fieldsOf(schema, Object.keys(catalogue), compute).map((field) => ({ ...field, was: field.name })));
    const kept = { task: name, opened: name, many, instructions: instructions ?? "", keepDoubtful, unique };
    setOptions({ attachments: options.attachments, ...kept });
    takeRest(schema, rule);
    setExtras({
      catalogues: Object.fromEntries(Object.entries(catalogue).map(([field, one]) => [field, fileOf(one)])),
    });
    setImported();
  }
  const open = guard(load);
  useLayoutEffect(() => void (place.task && open(place.task).then(() => go({}))), [place.task]);

  function definition() {
    const schema = schemaOf(fields, options, names);
    const catalogued = fields.filter((field) => field.kind === "catalogue").map((field) => field.name.trim());
    const lacking = catalogued.find((name) => !extras.catalogues[name]);
    if (lacking) throw new Error(t("Choose the catalogue of {lacking}.", { lacking }));
    const { many, instructions, keepDoubtful, unique } = options;
    const catalogues = catalogued.map((name) => [`catalogue.${name}`, extras.catalogues[name]]);
    return {
      task: title,
      ...(catalogued.length ? apart(schema) : { schema }),
      many,
      instructions,
      keepDoubtful,
      unique,
      ...Object.fromEntries(catalogues),
    };
  }

  /** Sends the form, which the task then keeps. It gives nothing if the title is another task's, to be left alone. */
  async function send(route, more) {
    const [described, isOwn] = [definition(), title && options.opened === title];
    const other = title && !isOwn && (await api(`task?${query({ name: title })}`).catch(orNothing));
    if (other && JSON.stringify(other.schema) !== JSON.stringify(described.schema)) {
      const listed = Object.keys(other.schema.properties ?? {}).join(", ");
      const question = t(
        "There is a task called {title} already, with the fields {listed}. To keep both, cancel and give this one another title.",
        { title, listed },
      );
      const answer = await ask(question, [
        ["open", t("Open that task"), "primary"],
        ["replace", t("Replace its fields"), "danger"],
      ]);
      if (answer === "open") await load(title);
      if (answer !== "replace") return null;
    }
    const pairs = fields
      .map(({ was, name }) => [was, name.trim()])
      .filter(([was, name]) => isOwn && was && was !== name);
    const answer = await api(route, "POST", form({ ...described, renamed: Object.fromEntries(pairs), ...more }));
    setFields((all) => all.map((field) => ({ ...field, was: field.name?.trim() })));
    setOptions((before) => ({ ...before, opened: title }));
    return answer;
  }

  async function submit(more) {
    const { attachments, referenceDate } = options;
    const sendLabels = !offer.embedded && task?.labels > 0 && options.sendLabels;
    const readers = { reader: who !== "model", modelType: who === "reader" ? "none" : null };
    const learn = who === "model" && options.learn;
    const values = { ...sources.request(), ...readers, learn, attachments, referenceDate };
    return send("extract", { ...values, examples: extras.examples, sendLabels, ...more });
  }

  function needTitle() {
    if (title) return;
    focus(() => document.querySelector("[name=task]"));
    throw new Error(t("Give the task a title first: what you teach is kept under it."));
  }

  const now = signature(
    fields.map(({ was, ...field }) => field),
    { ...options, opened: undefined },
    extras,
    sources.text,
    sources.list.map((one) => [one.file, one.options]),
  );
  const tryTen = guard(async () => {
    const job = await submit({ limit: TRIED });
    if (!job) return;
    setTrial({ id: job.id, signature: now });
    focus(() => trialPlace.current);
  });
  const leaveFor = (job, tab = "") => job && (setTrial({}), setTimeout(() => (location.hash = `run/${job.id}${tab}`)));
  const runAll = guard(async () => leaveFor(await submit()));
  const teach = guard(async () => {
    needTitle();
    leaveFor(await submit({ start: false, reader: false, modelType: null, learn: false }), "?tab=teach");
  });
  const chooseSheets = guard(async (files) => {
    needTitle();
    definition();
    setSheets(await Promise.all(files.map((file) => copyOf(file))));
  });
  const [isLearning, setLearning] = useState(false);
  const learnFrom = guard(async (reading) => {
    setLearning(true);
    const sent = send("learn", { files: sheets[0], referenceDate: options.referenceDate, ...reading });
    setImported(await sent.finally(() => setLearning(false)));
    setVersion(version + 1);
    setSheets(sheets.slice(1));
  });
  const setCatalogue = (name, file) => setExtras({ ...extras, catalogues: { ...extras.catalogues, [name]: file } });

  return html`<h1>${t("Turn messages into checked records")}</h1>
    <section class="card line">
      <${Input}
        wide
        name="task"
        maxlength="200"
        label=${t("Title of the task, to find it next week (optional)")}
        ...${bound("task")}
      />
      ${
        tasks.length > 0 &&
        html`<${Choice}
          label=${t("Or open one")}
          options=${[[undefined, ""], ...tasks.map((one) => [one.name, one.name])]}
          value=${task?.name}
          onValue=${(name) => name && open(name)}
        />`
      }
    </section>
    <${Messages} sources=${sources}>
      ${
        sources.list.some((one) => /\.(eml|mbox|msg)$/i.test(one.file.name)) &&
        html`<${Check} label=${t("Read the mails' attachments too")} ...${bound("attachments")} />`
      }
    <//>
    <${Fields}
      fields=${fields}
      setFields=${setFields}
      names=${names}
      catalogues=${extras.catalogues}
      setCatalogue=${setCatalogue}
      error=${offerError}
      offers=${html`<${Button} onClick=${offered(suggested)}>${t("Suggest fields")}<//>
        <${Button} onClick=${offered(() => api("schemas/invoice"))}>${t("Use an invoice's fields")}<//>`}
    >
      <details>
        <summary>${t("More options")}</summary>
        <${Check} label=${t("A message may hold several records")} ...${bound("many")} />
        <${Check} label=${t("Save doubtful records too, marked for review")} ...${bound("keepDoubtful")} />
        <${Check} label=${t("Let a reader learn from the model and take over")} ...${bound("learn")} />
        <${Input}
          as="textarea"
          rows="2"
          label=${t("Rules that a record must keep, one a line")}
          placeholder=${t("amount == quantity * price")}
          ...${bound("rules")}
        />
        <${Names} names=${names} ...${bound("rules")} />
        <${Input} as="textarea" rows="2" label=${t("What else the model should know")} ...${bound("instructions")} />
        <${Input} type="date" label=${t("The day that “tomorrow” counts from")} ...${bound("referenceDate")} />
        <${OneFile}
          label=${t("Examples, such as exported corrections")}
          name=${extras.examples?.name}
          onFile=${(examples) => setExtras({ ...extras, examples })}
        />
      </details>
    <//>
    <section class="card">
      <h2>${t("3. Teach it, or run")}</h2>
      <p class="quiet">
        ${t("A reader that you teach needs no key, and reads a pile in seconds. Show it some messages, or a spreadsheet with a column for the message and one for each field.")}
      </p>
      <div class="line">
        <${Button} onClick=${teach}>${t("Teach it with my messages")}<//>
        <${FileButton} multiple label=${t("Teach it from a filled-in spreadsheet")} onFiles=${chooseSheets} />
      </div>
      ${
        sheets.length > 0 &&
        html`<${SheetToTeach}
          key=${sheets[0]}
          file=${sheets[0]}
          names=${fields
            .filter(({ kind }) => kind !== "computed")
            .map(({ name }) => name?.trim())
            .filter(Boolean)}
          onChosen=${learnFrom}
          onCancel=${() => setSheets([])}
        />`
      }
      ${isLearning && html`<progress aria-label=${t("Progress")} />`}
      ${imported && html`<${Imported} ...${imported} />`} ${task?.labels > 0 && html`<${Meter} task=${task} />`}
      <hr />
      ${task?.meter && html`<${Choice} label=${t("Who reads")} options=${READERS} ...${bound("who")} />`}
      <p class="quiet">${whereTheyGo(offer, who)}</p>
      ${
        task?.labels > 0 &&
        !offer.embedded &&
        who !== "reader" &&
        html`<${Check}
          label=${t("Also send it some of the messages that I taught, as examples")}
          ...${bound("sendLabels")}
        />`
      }
      <div class="line">
        <${Button} onClick=${tryTen}>${t("Try ten")}<//>
        <${Button} class="primary" onClick=${runAll}>${t("Run all")}<//>
      </div>
      <${Problem} error=${error} />
    </section>
    <div ref=${trialPlace} tabindex="-1" class="trial">
      ${trial.id && html`<${Trial} key=${trial.id} id=${trial.id} isOld=${trial.signature !== now} />`}
    </div>`;
}
