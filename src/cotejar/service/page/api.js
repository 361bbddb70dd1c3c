import { t } from "./words.js";

async function send(method, path, body) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(
    () => {
      throw new Error(t("unreachable"));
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

/** Fetched and not linked, since a link would not carry the token. */
export async function download(path) {
  const response = await send("GET", path);
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** The type is ours and never the file's, so that it can only be taken for a picture. */
export async function pictureUrl(path) {
  return URL.createObjectURL(new Blob([await (await send("GET", path)).arrayBuffer()], { type: "image/png" }));
}
