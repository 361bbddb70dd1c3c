// Formulas and rules as people write them, with the names of their fields and of their catalogues' columns.
import { folded } from "../shared/words.js";

const RESERVED = /^(as|break|class|del|from|global|import|pass|return|with)$/;
const WORDS = /"[^"]*"|'[^']*'|[\p{L}\p{N}_]+|./gsu;
const wordsOf = (text) => text.normalize().match(WORDS) ?? [];

/** As the service spells a name in an expression. */
const identifier = (name) => (RESERVED.test(name) ? `${name}_` : name.replace(/[^\p{L}\p{N}_]/gu, "_"));

/** What may be named, each with the field or column that it stands for. `columns` lists each catalogue's. */
export function namesOf(fields, columns) {
  const own = fields.map(({ name }) => name?.trim()).filter(Boolean);
  const looked = fields
    .filter(({ kind }) => kind === "catalogue")
    .flatMap(({ name = "" }) => (columns[name.trim()] ?? []).map((column) => [column, `${name.trim()}_${column}`]));
  const isAlone = (column) =>
    [...own, ...looked.map(([one]) => one)].filter((one) => folded(one) === folded(column)).length === 1;
  return [
    ...own.map((name) => [name, name]),
    ...looked.map(([column, full]) => [isAlone(column) ? column : full, full]),
  ];
}

/** With each name as the service spells it, whatever its spaces, capitals and accents. */
export function spelt(formula, names) {
  const known = [...names, ...names.map(([, full]) => [full, full])]
    .map(([name, full]) => [wordsOf(folded(name)), identifier(full)])
    .sort(([one], [other]) => other.length - one.length);
  const words = wordsOf(formula);
  let result = "";
  for (let at = 0; at < words.length;) {
    const isHere = ([name]) =>
      name.every((word, n) => word === folded(words[at + n] ?? "")) && words[at + name.length] !== "(";
    const [name, spelling] = (words[at - 1] !== "." && known.find(isHere)) || [[words[at]], words[at]];
    result += spelling;
    at += name.length;
  }
  return result;
}
