import { language, t } from "./words.js";

async function send(method, path, body) {
  const headers = { "X-Cotejar-Language": language };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(
    () => {
      throw new Error(t("The service doesn't answer. Saved work is not lost."));
    },
  );
  if (response.ok) return response;
  const told = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  throw Object.assign(new Error(told.error), told, { status: response.status });
}

export async function api(path, method = "GET", body = undefined) {
  const response = await send(method, path, body);
  return response.status === 204 ? null : response.json();
}

export const orNothing = (error) => (error.status === 404 ? null : Promise.reject(error));

function pairs(values) {
  const isGiven = ([, value]) => value != null && value !== "";
  return Object.entries(values)
    .flatMap(([name, value]) => [value].flat().map((one) => [name, one]))
    .filter(isGiven);
}

export const query = (values) => new URLSearchParams(pairs(values)).toString();

/** A list stands for a repeated field, and any other object but a file for its JSON. */
export function form(values) {
  const data = new FormData();
  for (const [name, value] of pairs(values))
    data.append(name, typeof value === "object" && !(value instanceof Blob) ? JSON.stringify(value) : value);
  return data;
}

export const fileOf = ({ name, base64 }) => new File([Uint8Array.from(atob(base64), (one) => one.charCodeAt(0))], name);

export function save(file) {
  const link = Object.assign(document.createElement("a"), { download: file.name, href: URL.createObjectURL(file) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Fetched and not linked, since a link would not carry the token. It gives the reply's headers. */
export async function download(path, method = "GET", body = undefined) {
  const response = await send(method, path, body);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  save(new File([await response.blob()], name));
  return response.headers;
}

/** The type is ours and never the file's, so that it can only be taken for a picture. */
export async function pictureUrl(path) {
  return URL.createObjectURL(new Blob([await (await send("GET", path)).arrayBuffer()], { type: "image/png" }));
}
