// The OpenAPI description as a page.
import { html, Table } from "./shared/ui.js";
import { render } from "./vendor/preact.js";

const spec = await (await fetch("openapi.json")).json();
const resolved = (schema) => (schema?.$ref ? spec.components.schemas[schema.$ref.split("/").pop()] : schema);

function typeOf(given) {
  const schema = resolved(given);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((choice) => JSON.stringify(choice)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  if (schema.type === "array") return `[${typeOf(schema.items)}]`;
  return schema.properties ? `{${Object.keys(schema.properties).join(", ")}}` : (schema.type ?? "any");
}

function fields(title, given) {
  const schema = resolved(given);
  const rows = Object.entries(schema?.properties ?? {}).map(([name, field]) => [
    html`<code>${name}</code>`,
    typeOf(field),
    schema.required?.includes(name) ? "required" : JSON.stringify(field.default ?? undefined),
    field.description,
  ]);
  return rows.length > 0 && html`<${Table} isStacked headers=${[title, "Type", "Default", "Meaning"]} rows=${rows} />`;
}

function operation(path, method, about) {
  const query = (about.parameters ?? []).filter((one) => one.in === "query");
  const reply = about.responses[200] ?? about.responses[202];
  const parameters = {
    properties: Object.fromEntries(query.map((one) => [one.name, one.schema])),
    required: query.filter((one) => one.required).map((one) => one.name),
  };
  return html`<details class="card">
    <summary><code>${method.toUpperCase()} ${path}</code> ${about.description}</summary>
    ${fields("Query", parameters)}
    ${about.requestBody && html`<p>Body: ${Object.keys(about.requestBody.content).join(" or ")}</p>`}
    ${fields("Request", about.requestBody?.content["application/json"].schema)}
    ${fields("Reply", reply?.content?.["application/json"]?.schema)}
  </details>`;
}

render(
  Object.entries(spec.paths).map(([path, methods]) => Object.entries(methods).map((pair) => operation(path, ...pair))),
  document.querySelector("#operations"),
);
