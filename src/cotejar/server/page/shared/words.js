// The page's language. The code holds the English, and locale/es/page/page.po the Spanish.
const locale = navigator.languages.find((tag) => /^(en|es)\b/i.test(tag)) ?? "en";
export const language = locale.slice(0, 2).toLowerCase();

const catalogue = language === "en" ? {} : await (await fetch(`page/${language}.json`)).json();

/** `english` is a literal, and `values` fill its `{names}`. */
export const t = (english, values = {}) =>
  (catalogue[english] ?? english).replace(/\{(\w+)\}/g, (_, name) =>
    typeof values[name] === "number" ? number(values[name]) : values[name],
  );

export const DATE_ORDER = new Date(2000, 10, 22).toLocaleDateString(locale).startsWith("11") ? "mdy" : "dmy";
export const number = (value, options) => value.toLocaleString(locale, options);
export const exact = (value) => number(value, { maximumFractionDigits: 20, useGrouping: false });
export const percent = (share, digits = 1) => number(share, { style: "percent", maximumFractionDigits: digits });
export const moment = (iso) => new Date(iso).toLocaleString(locale, { dateStyle: "short", timeStyle: "short" });
export const day = (iso) => new Date(iso).toLocaleDateString(locale, { dateStyle: "medium", timeZone: "UTC" });
export const yesOrNo = (flag) => (flag ? t("Yes") : "No");
export const money = (cost) =>
  cost == null ? t("unknown") : number(cost, { style: "currency", currency: "USD", maximumFractionDigits: 4 });

/** For comparing words: no accents, no capitals. */
export const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

const INVOICE_FIELDS = {
  supplier: t("supplier"),
  tax_id: t("tax_id"),
  number: t("number"),
  date: t("date"),
  due_date: t("due_date"),
  currency: t("currency"),
  net: t("net"),
  tax: t("tax"),
  withheld: t("withheld"),
  total: t("total"),
  lines: t("lines"),
  item: t("item"),
  quantity: t("quantity"),
  price: t("price"),
  amount: t("amount"),
};
let fieldNames = {};

/** A screen shows the fields of one schema. People name their own, and the built-in invoice's are translated. */
export function nameFieldsOf(schema) {
  fieldNames = schema?.["x-document"] === "invoice" ? INVOICE_FIELDS : {};
}

export const fieldName = (name) => (Object.hasOwn(fieldNames, name) ? fieldNames[name] : name);

/** "lines[0].item" is "lines 1 › item". */
export const placeName = (path) =>
  path
    .replace(/[^.[\]]+/g, fieldName)
    .replace(/\[(\d+)\]/g, (_, at) => ` ${Number(at) + 1}`)
    .replace(/\.(?=\S)/g, " › ");

const MAIL_COLUMNS = {
  sender: t("sender"),
  to: t("to"),
  date: t("date"),
  subject: t("subject"),
  text: t("text"),
  attachments: t("attachments"),
};

/** The service has English names for a mail's columns and for one with no header. It knows the former in Spanish too. */
export const columnName = (column, isMail) =>
  (isMail && MAIL_COLUMNS[column]) || column.replace(/^column (\d+)$/, (_, place) => t("Column {place}", { place }));

const named = (names) => (code) => names[code] ?? code;

export const statusName = named({
  held: t("Being taught"),
  queued: t("Waiting its turn"),
  running: t("At work"),
  done: t("Done"),
  failed: t("Stopped"),
  stopped: t("Stopped"),
  noAnswer: t("No answer"),
  cancelled: t("Cancelled"),
  interrupted: t("Interrupted"),
  unfinished: t("Unfinished"),
});

export const kindName = named({
  extract: t("Extraction"),
  trial: t("Trial"),
  code: t("Code"),
  plan: t("Plan"),
  suggest: t("Suggested fields"),
  eval: t("Evaluation"),
});

export const reasonName = named({
  no_record: t("No record"),
  invalid: t("Doesn't fit the fields"),
  not_in_source: t("Not in the message"),
  contradicted: t("The message disagrees"),
  incomplete: t("The message holds more"),
  broken_rule: t("Breaks a rule"),
  not_in_catalogue: t("Not in the catalogue"),
  uncertain: t("Doubtful"),
  truncated: t("The reply was cut"),
  refused: t("The model refused"),
  too_long: t("Too long"),
  empty: t("Empty"),
  unreadable: t("Can't be read"),
  duplicate: t("May be a duplicate"),
});

/** What a row or a result says of where it came from. */
export const originsOf = (one) =>
  [one?.fallback && t("From the fallback model"), one?.recorded && t("From a recording, not a live model")].filter(
    Boolean,
  );
