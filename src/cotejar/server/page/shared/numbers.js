// Numbers as people type them. A browser's own number box drops the comma of "2,50" without a word.
import { t } from "./words.js";

const PLAIN = /^(\d*)(?:[.,](\d+))?$/;
const GROUPED = /^([1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/;

/** The number, or an error that names `what` and says how to write it. */
export function typedNumber(typed, what, { whole = false } = {}) {
  const [, sign, digits] = /^([-+−]?) ?(.*)$/.exec(typed.trim().replace(/\s/g, " "));
  const [plain, grouped] = [digits && PLAIN.exec(digits), GROUPED.exec(digits)];
  const valueOf = (units, decimals = 0) => Number(`${/[-−]/.test(sign) ? "-" : ""}0${units}.${decimals}`);
  if (plain && grouped && !whole) {
    const [large, small] = [sign + digits.replace(/\D/, ""), `${sign}${digits}0`];
    throw new Error(
      t("{what}: is {typed} thousands or decimals? Write {large}, or {small}.", { what, typed, large, small }),
    );
  }
  if (grouped) return valueOf(grouped[1].replace(/\D/g, ""), grouped[3]);
  if (plain) return valueOf(plain[1], plain[2]);
  throw new Error(t("{what}: “{typed}” is not a number.", { what, typed }));
}
