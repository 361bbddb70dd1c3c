// The pasted text and the files, each with how it is read and what the service found in it.
import { api, form } from "../shared/api.js";
import { useEffect, useLatest, useMemo, useRef, useState } from "../shared/hooks.js";
import { copyOf, useKept, useKeptLarge } from "../shared/kept.js";
import { number, t } from "../shared/words.js";
import { readPaste } from "./paste.js";

const MOST_FILES = 1000;
const TYPING_MS = 150;

export const WHICH_COLUMN = t(
  "Choose the column that holds the messages.",
  "Elige la columna que contiene los mensajes.",
);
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
      t(
        `A run takes ${number(MOST_FILES)} files and ${maxUploadMb} MB at most. Split them.`,
        `Caben ${number(MOST_FILES)} archivos y ${maxUploadMb} MB como mucho. Divídelos.`,
      ),
    );
  const kept = [...files];
  for (const file of fresh) {
    const unread = t(
      `${file.name} can't be opened. If it is a folder, choose the files in it.`,
      `No se puede abrir ${file.name}. Si es una carpeta, elige los archivos que contiene.`,
    );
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
      const answer = await api("preview", "POST", form({ files: next.file, ...JSON.parse(next.asked) })).then(
        (found) => ({ found: { ...found, ...found.files[0] } }),
        (error) => ({ error }),
      );
      isAsking.current = false;
      setPreviews((before) => {
        const files = new Set(latest.current.map((source) => source.file));
        const kept = [...before].filter(([file]) => files.has(file));
        return new Map([...kept, [next.file, { asked: next.asked, ...answer }]]);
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
    /** Another paste has other columns, and is guessed afresh. */
    setText(next, isNew) {
      if (isNew || !next) forget("");
      setText(next);
    },
    add: async (added) => setFiles(await withFiles(latestFiles.current, added, offer)),
    remove(key) {
      forget(key);
      setFiles(files.filter((file) => file.name !== key));
    },
    clear: () => (setText(""), setFiles([]), setChosen({})),
    /** Their part of a request. */
    request() {
      if (!list.length)
        throw new Error(
          t("First choose a file or paste some messages.", "Primero elige un archivo o pega algunos mensajes."),
        );
      const unclear = list.find((one) => isUnclear(one.preview));
      if (unclear) throw new Error(`${unclear.file.name}: ${WHICH_COLUMN}`);
      return {
        files: list.map((one) => one.file),
        perFile: Object.fromEntries(list.map((one) => [one.file.name, one.options])),
      };
    },
  };
}
