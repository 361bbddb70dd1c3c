// The OpenAPI description as a page.
import { el, table } from "./dom.js";

const spec = await (await fetch("openapi.json")).json();
const resolved = (schema) => (schema?.$ref ? spec.components.schemas[schema.$ref.split("/").pop()] : schema);

function typeOf(given) {
  const schema = resolved(given);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((choice) => JSON.stringify(choice)).join(" | ");
  if (schema.type === "array") return `[${typeOf(schema.items)}]`;
  return schema.properties ? `{${Object.keys(schema.properties).join(", ")}}` : (schema.type ?? "any");
}

function fields(title, given) {
  const schema = resolved(given);
  const rows = Object.entries(schema?.properties ?? {}).map(([name, field]) => [
    el("code", {}, name),
    typeOf(field),
    schema.required?.includes(name) ? "required" : JSON.stringify(field.default ?? undefined),
    field.description,
  ]);
  return rows.length > 0 && table([title, "Type", "Default", "Meaning"], rows);
}

function operation(path, method, about) {
  const query = (about.parameters ?? []).filter((one) => one.in === "query");
  const reply = about.responses[200] ?? about.responses[202];
  return el(
    "details",
    { class: "card" },
    el("summary", {}, el("code", {}, `${method.toUpperCase()} ${path}`), " ", about.description),
    fields("Query", {
      properties: Object.fromEntries(query.map((one) => [one.name, one.schema])),
      required: query.filter((one) => one.required).map((one) => one.name),
    }),
    about.requestBody && el("p", {}, `Body: ${Object.keys(about.requestBody.content).join(" or ")}`),
    fields("Request", about.requestBody?.content["application/json"].schema),
    fields("Reply", reply?.content?.["application/json"]?.schema),
  );
}

for (const [path, methods] of Object.entries(spec.paths)) {
  document.querySelector("main").append(...Object.entries(methods).map((pair) => operation(path, ...pair)));
}
