// The page's language. A phrase stands where it is shown, in English and in Spanish.
const locale = navigator.languages.find((tag) => /^(en|es)\b/i.test(tag)) ?? "en";
export const language = locale.slice(0, 2).toLowerCase();

export const t = (english, spanish) => (language === "es" ? spanish : english);

export const number = (value, options) => value.toLocaleString(locale, options);
export const exact = (value) => number(value, { maximumFractionDigits: 20, useGrouping: false });
export const percent = (share, digits = 1) => number(share, { style: "percent", maximumFractionDigits: digits });
export const moment = (iso) => new Date(iso).toLocaleString(locale, { dateStyle: "short", timeStyle: "medium" });
export const day = (iso) => new Date(iso).toLocaleDateString(locale, { dateStyle: "medium", timeZone: "UTC" });
export const yesOrNo = (flag) => (flag ? t("Yes", "Sí") : "No");
export const money = (cost) =>
  cost == null
    ? t("unknown", "desconocido")
    : number(cost, { style: "currency", currency: "USD", maximumFractionDigits: 4 });
export const paid = ({ calls, cost }) =>
  t(`calls: ${number(calls)} · cost: ${money(cost)}`, `llamadas: ${number(calls)} · coste: ${money(cost)}`);

/** For comparing words: no accents, no capitals. */
export const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

const named = (names) => (code) => names[code] ?? code;

export const statusName = named({
  held: t("Being taught", "Aprendiendo"),
  queued: t("Waiting its turn", "En cola"),
  running: t("At work", "En marcha"),
  done: t("Done", "Terminada"),
  failed: t("Stopped", "Detenida"),
  stopped: t("Stopped", "Detenida"),
  noAnswer: t("No answer", "Sin resultado"),
  cancelled: t("Cancelled", "Cancelada"),
  interrupted: t("Interrupted", "Interrumpida"),
  unfinished: t("Unfinished", "Sin terminar"),
});

export const kindName = named({
  extract: t("Extraction", "Extracción"),
  trial: t("Trial", "Prueba"),
  code: t("Code", "Código"),
  plan: "Plan",
  eval: t("Evaluation", "Evaluación"),
});

export const reasonName = named({
  no_record: t("No record in it", "No contiene un registro"),
  invalid: t("Doesn't fit the fields", "No encaja en los campos"),
  not_in_source: t("Not in the message", "No está en el mensaje"),
  contradicted: t("The message says otherwise", "El mensaje dice otra cosa"),
  incomplete: t("The message holds more", "El mensaje contiene más"),
  broken_rule: t("Breaks a rule", "Incumple una regla"),
  not_in_catalogue: t("Not in the catalogue", "No está en el catálogo"),
  uncertain: t("Doubtful", "Dudoso"),
  truncated: t("The reply was cut", "La respuesta se cortó"),
  refused: t("The model refused", "El modelo se negó"),
  too_long: t("Too long", "Demasiado largo"),
  empty: t("Empty", "Vacío"),
  unreadable: t("Can't be read", "No se puede leer"),
  duplicate: t("May be a duplicate", "Posible duplicado"),
});

/** What a row or a result says of where it came from. */
export const originsOf = (one) =>
  [
    one?.corrected === true && t("Corrected", "Corregido"),
    one?.fallback && t("From the fallback model", "Del modelo de reserva"),
    one?.recorded && t("From a recording, not a live model", "De una grabación, no de un modelo en vivo"),
  ].filter(Boolean);
