// What a person has typed over the records of each row, until it is saved. A cell and the form both write here.
import { api } from "../shared/api.js";
import { useAction, useLatest, useState } from "../shared/hooks.js";
import { exact, placeName, t } from "../shared/words.js";
import { entryOf, recordOf } from "./values.js";

/** A row's lines in the table: its records, then its rejections. One that has neither still has a line. */
export function linesOf(row) {
  const rejected = row.rejections.map((one) => ({ ...one, data: one.draft }));
  return row.records.length || rejected.length ? [...row.records, ...rejected] : [{}];
}

/** What the form opens with: the saved records, and the drafts of those that were not. */
export const startOf = (row) =>
  linesOf(row)
    .map((one, line) => ({ ...one, line }))
    .filter(({ data }) => data);

export const fieldOf = (path) => path.split(/[.[]/)[0];

/** The fields that something speaks against. */
export const doubtsOf = ({ objections = [], review = [] }) =>
  [...review, ...objections.flatMap(({ path, params }) => [path, ...Object.keys(params.values ?? {})])].map(fieldOf);

function explained({ reason, field, rule, message }, schema) {
  const limit = schema.properties?.[field]?.[rule];
  if (!field) return message;
  if (reason === "not_in_source") return t("{field}: that value is not in the message.", { field: placeName(field) });
  if (rule === "null") return t("{field} needs a value.", { field: placeName(field) });
  if (rule === "type" || rule === "format") return t("{field} is not well written.", { field: placeName(field) });
  if (rule === "minimum" && limit != null) return t("{field} must be {limit} or more.", { field, limit: exact(limit) });
  if (rule === "maximum" && limit != null) return t("{field} must be {limit} or less.", { field, limit: exact(limit) });
  return message.replace(/^[^\s:]+(?=: )/, placeName);
}

/** `form` has the `schema`, its `fields` and `many`. `start` holds the records that `row` opens with. */
export function useDraft({ form, row, start, path, onSaved }) {
  const [edits, setEdits] = useState({});
  const [guard, failure, setFailure] = useAction();
  const position = row?.position;
  const opened = (start?.length ? start : [{ data: {}, line: 0 }])
    .slice(0, form.many ? undefined : 1)
    .map((one) => ({ ...one, ...entryOf(one.data) }));
  const entries = edits[position] ?? opened;
  const latest = useLatest(entries);

  function set(changed) {
    setFailure();
    setEdits((before) => ({ ...before, [position]: changed(before[position] ?? opened) }));
  }
  const change = (at, changed) => set((all) => all.with(at, { ...all[at], ...changed(all[at]) }));
  const discard = (positions = [position]) =>
    setEdits((before) => Object.fromEntries(Object.entries(before).filter(([one]) => !positions.includes(+one))));

  function written(entry, at) {
    try {
      return { ...recordOf(entry, form.fields, row.text), ...entry.matched };
    } catch (error) {
      throw Object.assign(error, { at });
    }
  }
  /** `from` says where the person is, "cell" or "form", so that what comes next is shown there. */
  const save = guard(async (from, { records, confirm = false } = {}) => {
    try {
      const saved = await api(`${path}/correction`, "PUT", {
        records: records ?? latest.current.map(written),
        confirm,
      });
      discard();
      onSaved(saved, from);
    } catch (error) {
      const message = error.status ? explained(error, form.schema) : error.message;
      throw Object.assign(error, { message, from, position, field: error.field && fieldOf(error.field) });
    }
  });

  return {
    entries,
    edits,
    error: failure?.position === position ? failure : undefined,
    isChanged: position in edits,
    set,
    change,
    save,
    discard: (positions) => (setFailure(), discard(positions)),
    type: (at, name, value) => change(at, ({ typed }) => ({ typed: { ...typed, [name]: value } })),
    /** A value that needs no reading, such as one of a list. */
    put: (at, name, value) =>
      change(at, ({ data, typed: { [name]: _, ...typed }, evidence, objections }) => ({
        objections: objections?.filter(({ path }) => path !== name),
        data: { ...data, [name]: value },
        typed,
        evidence: evidence && { spans: { ...evidence.spans, [name]: null } },
      })),
  };
}
