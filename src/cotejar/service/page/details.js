// The details of a reject are written in English. The usual ones are said here in Spanish.
import { language } from "./words.js";

const IN_SPANISH = [
  [" is not a complete number of the text", " no es un número del mensaje"],
  [" is not a date or time of the text", " no es una fecha ni una hora del mensaje"],
  [" is not in the text", " no está en el mensaje"],
  [/ can't be checked without the day the text was written: .*/, " no se puede comprobar sin la fecha del mensaje"],
  [" is greater than the maximum of ", " supera el máximo de "],
  [" is less than the minimum of ", " no llega al mínimo de "],
  ["the schema needs a value here, and none was given", "falta este valor"],
  [" is not one of ", " no está entre "],
  [/^give null if none of them.*/, ""],
  [/ is not of type .*/, " no es del tipo que se pide"],
  [/confidence (\S+) is under (\S+) for /, "la confianza, $1, no llega a $2 en "],
  [/the text holds (\d+) records/, "el mensaje tiene $1 registros"],
  ["pass --many to save them all", "marca «Un mensaje puede tener varios registros»"],
  ["marked wrong in the audit", "marcado como mal en la auditoría"],
];

/** Its parts, each with the language that it is in. */
export function detailInWords(detail) {
  return detail
    .split("; ")
    .map((english) => {
      const phrase = language === "es" && IN_SPANISH.find(([from]) => english.replace(from, "") !== english);
      return phrase ? { text: english.replace(...phrase), lang: "es" } : { text: english, lang: "en" };
    })
    .filter(({ text }) => text);
}
