// A page of a PDF or a scan, with values marked where their words stand.
import { api, fileOf } from "../shared/api.js";
import { useLayoutEffect, useLoaded, useState } from "../shared/hooks.js";
import { html } from "../shared/ui.js";
import { t } from "../shared/words.js";

const [REST_MS, CONTEXT] = [200, 40];
const squeezed = (text) => text.normalize("NFKC").replace(/\s/g, "");

/** Null where the job has not kept the file. A row that is only passed over asks for nothing. */
export function usePage(path) {
  const [rested, setRested] = useState();
  useLayoutEffect(() => {
    const timer = setTimeout(() => setRested(path), REST_MS);
    return () => clearTimeout(timer);
  }, [path]);
  const [page] = useLoaded(async () => {
    const found = rested && (await api(rested).catch(() => null));
    if (!found) return null;
    const url = URL.createObjectURL(new Blob([fileOf({ base64: found.picture })], { type: "image/jpeg" }));
    await Object.assign(new Image(), { src: url }).decode();
    return { path: rested, url, letters: found.words.flatMap(lettersOf) };
  }, [rested]);
  useLayoutEffect(() => () => page && URL.revokeObjectURL(page.url), [page]);
  return page?.path === path ? page : null;
}

/** OCR places whole lines, so their letters are spread evenly. */
function lettersOf([words, left, top, right, bottom]) {
  const letters = words.normalize("NFKC").split("");
  const at = (count) => left + ((right - left) * count) / letters.length;
  return letters
    .map((letter, count) => ({ letter, left: at(count), right: at(count + 1), top, bottom }))
    .filter(({ letter }) => letter.trim());
}

/** One for each line that the words take, at the place whose surroundings are most like theirs in the text. */
function boxesOf(letters, [before, words, after]) {
  const page = letters.map(({ letter }) => letter).join("");
  const shared = (isSame) => Array.from({ length: CONTEXT + 1 }).findIndex((_, n) => n === CONTEXT || !isSame(n));
  let [best, most] = [-1, -1];
  for (let at = page.indexOf(words); words && at >= 0; at = page.indexOf(words, at + 1)) {
    const alike =
      shared((n) => page[at - 1 - n] === before.at(-1 - n)) + shared((n) => page[at + words.length + n] === after[n]);
    if (alike > most) [best, most] = [at, alike];
  }
  const boxes = [];
  for (const one of best < 0 ? [] : letters.slice(best, best + words.length)) {
    const last = boxes.at(-1);
    if (last && Math.abs(last.top - one.top) < (one.bottom - one.top) / 2) last.right = Math.max(last.right, one.right);
    else boxes.push({ ...one });
  }
  return boxes;
}

export function DocumentPage({ page, marks }) {
  const share = (part) => `${100 * part}%`;
  const box = ({ words, ...mark }) =>
    boxesOf(page.letters, words.map(squeezed)).map(({ left, top, right, bottom }) => {
      const style = { left: share(left), top: share(top), width: share(right - left), height: share(bottom - top) };
      return html`<mark ...${mark} title=${mark["data-field"]} style=${style} />`;
    });
  return html`<div class="document" tabindex="0">
    <div><img src=${page.url} alt=${t("The page")} />${marks.map(box)}</div>
  </div>`;
}
