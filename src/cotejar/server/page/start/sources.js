// The pasted text and the files, each with how it is read and what the service found in it.
import { useEffect, useLatest, useMemo, useRef, useState } from "../shared/hooks.js";
import { copyOf, useKept, useKeptLarge } from "../shared/kept.js";
import { DATE_ORDER, t } from "../shared/words.js";
import { previewOf as askFor } from "./preview.js";
import { readPaste } from "./paste.js";

const MOST_FILES = 1000;
const TYPING_MS = 150;

export const WHICH_COLUMN = t("Choose the column that holds the messages.");
export const isUnclear = (preview) => preview?.found?.row_count > 0 && !preview.found.text_column;

function freeName(name, files) {
  let free = name;
  for (let count = 2; files.some((file) => file.name === free); count++)
    free = name.replace(/(\.\w+)?$/, ` (${count})$1`);
  return free;
}

/** The files with those added, as copies. One that is there already is not doubled. */
export async function withFiles(files, added, { maxUploadMb }) {
  const isSame = (one, other) => ["name", "size", "lastModified"].every((key) => one[key] === other[key]);
  const fresh = added.filter((one) => !files.some((file) => isSame(file, one)));
  const all = [...files, ...fresh];
  if (all.length > MOST_FILES || all.reduce((sum, file) => sum + file.size, 0) > maxUploadMb * 2 ** 20)
    throw new Error(
      t("A run takes {files} files and {megabytes} MB at most. Split them.", {
        files: MOST_FILES,
        megabytes: maxUploadMb,
      }),
    );
  const kept = [...files];
  for (const file of fresh) {
    const unread = t("{name} can't be opened. If it is a folder, choose the files in it.", { name: file.name });
    kept.push(await copyOf(file, freeName(file.name, kept)).catch(() => Promise.reject(new Error(unread))));
  }
  return kept;
}

/** Asks how each source is read, one at a time, and again when it or its options change. */
function usePreviews(sources) {
  const [previews, setPreviews] = useState(new Map());
  const [isAsking, latest] = [useRef(false), useLatest(sources)];
  const previewOf = ({ file, asked }) => (previews.get(file)?.asked === asked ? previews.get(file) : undefined);
  const next = sources.find((source) => !previewOf(source));
  useEffect(() => {
    if (!next || isAsking.current) return;
    async function ask() {
      isAsking.current = true;
      const answer = await askFor(next.file, JSON.parse(next.asked)).then(
        (found) => ({ found }),
        (error) => ({ error }),
      );
      isAsking.current = false;
      // No date of the column may show its order. It is then read as this browser writes dates, and can be changed.
      if (answer.error && next.options.dateColumn && !next.options.dateOrder) next.choose({ dateOrder: DATE_ORDER });
      setPreviews((before) => {
        const files = new Set(latest.current.map((source) => source.file));
        const kept = [...before].filter(([file]) => files.has(file));
        return new Map([
          ...kept,
          [next.file, { asked: next.asked, last: answer.found ?? before.get(next.file)?.last, ...answer }],
        ]);
      });
    }
    const timer = setTimeout(ask, next.paste ? TYPING_MS : 0);
    return () => clearTimeout(timer);
  }, [next?.file, next?.asked, previews]);
  // What was found before stays on show meanwhile, so that its controls keep the focus.
  return sources.map((source) => ({ ...source, preview: previewOf(source), earlier: previews.get(source.file) }));
}

export function useSources(offer, attachments) {
  const [text, setText] = useKeptLarge("paste", "");
  const [files, setFiles] = useKeptLarge("files", []);
  const [chosen, setChosen] = useKept("reading", {});
  const { split, header, ...ofPaste } = chosen[""] ?? {};
  const paste = useMemo(() => readPaste(text, { split, header }), [text, split, header]);
  const latestFiles = useLatest(files);

  function source(key, file, options, more) {
    const { keepColumns, ...reading } = options;
    const choose = (changes) => setChosen((before) => ({ ...before, [key]: { ...before[key], ...changes } }));
    return { key, file, options, choose, asked: JSON.stringify({ ...reading, attachments }), ...more };
  }
  const forget = (key) => setChosen(({ [key]: _, ...rest }) => rest);
  const list = usePreviews([
    ...(paste
      ? [
          source(
            "",
            paste.file,
            { ...ofPaste, readAs: "json", textColumn: paste.onlyColumn ?? ofPaste.textColumn },
            { paste },
          ),
        ]
      : []),
    ...files.map((file) => source(file.name, file, chosen[file.name] ?? {})),
  ]);

  return {
    text,
    list,
    /** The choices stay for as long as the paste has the same columns. */
    setText(next) {
      const [before, after] = [text, next].map((one) => readPaste(one, { split, header }));
      if (!after) forget("");
      else if (
        before &&
        String(before.names) !== String(after.names) &&
        next.length &&
        !next.startsWith(text.split(/[\t\n]/)[0])
      )
        forget("");
      setText(next);
    },
    /** Each other file takes those of the choices that it has the sheet or the column for. */
    share({ options, preview }) {
      const shared = Object.entries({ textColumn: preview?.found?.text_column, ...options });
      for (const { paste, file, choose, earlier } of list) {
        const { columns = [], sheets = [] } = earlier?.last ?? {};
        const isElsewhere = sheets.includes(options.sheet) || (options.header ?? null) !== null;
        const has = (column) => isElsewhere || columns.includes(column);
        const fits = ([name, value]) =>
          ({ sheet: sheets.includes(value), readAs: /\.txt$/i.test(file.name), header: columns.length > 1 })[name] ??
          (name === "dateOrder" || [value].flat().every(has));
        if (!paste) choose(Object.fromEntries(shared.filter(fits)));
      }
    },
    add: async (added) => setFiles(await withFiles(latestFiles.current, added, offer)),
    remove(key) {
      forget(key);
      setFiles(files.filter((file) => file.name !== key));
    },
    clear: () => (setText(""), setFiles([]), setChosen({})),
    /** Their part of a request. */
    request() {
      if (!list.length) throw new Error(t("First choose a file or paste some messages."));
      const unclear = list.find((one) => isUnclear(one.preview));
      if (unclear) throw new Error(`${unclear.file.name}: ${WHICH_COLUMN}`);
      return {
        files: list.map((one) => one.file),
        perFile: Object.fromEntries(list.map((one) => [one.file.name, one.options])),
      };
    },
  };
}
