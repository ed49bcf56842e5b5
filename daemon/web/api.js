// The REST API, and the token that goes with each request. The token lasts as long as the tab.

const TOKEN_KEY = "deltad.token";

/** Fires "refused" when the daemon does not know the token. */
export const session = new EventTarget();
export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;
export const setToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN_KEY);

export const tablePath = (name) => `v1/tables/${encodeURIComponent(name)}`;
export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;

/** "?a=1", without the fields that are empty. */
export function queryString(fields = {}) {
  const given = Object.entries(fields).filter(([, value]) => (value ?? "") !== "");
  const pairs = given.map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

const failure = (status, code, message) => Object.assign(new Error(message), { status, code });

function authorization() {
  if (!hasToken()) return {};
  // A header is bytes, and a secret is UTF-8.
  const bytes = new TextEncoder().encode(sessionStorage.getItem(TOKEN_KEY));
  return { Authorization: `Bearer ${String.fromCharCode(...bytes)}` };
}

async function send(method, path, { query, body, signal }) {
  const options = { method, signal, cache: "no-store", headers: authorization() };
  if (body) {
    options.body = JSON.stringify(body);
    options.headers["Content-Type"] = "application/json";
  }
  const response = await fetch(path + queryString(query), options).catch((error) => {
    throw signal?.aborted ? error : failure(0, "UNREACHABLE", "deltad does not answer.");
  });
  if (response.ok) return response;

  const reply = await response.json().catch(() => null);
  if (response.status === 401) session.dispatchEvent(new Event("refused"));
  const message = reply?.error?.message ?? `The server answered ${response.status}.`;
  throw failure(response.status, reply?.error?.code, message);
}

export const get = async (path, query, signal) =>
  (await send("GET", path, { query, signal })).json();
export const post = async (path, body = {}) => (await send("POST", path, { body })).json();
export const remove = async (path, query) => (await send("DELETE", path, { query })).json();

/** The first `most` objects of a stream of lines; the rest is not downloaded. */
export async function getLines(path, query, most, signal) {
  const response = await send("GET", path, { query, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let lines = [""];
  while (lines.length <= most) {
    const { value, done } = await reader.read();
    if (done) break;
    lines = lines.concat((lines.pop() + value).split("\n"));
  }
  await reader.cancel();
  const whole = lines.slice(0, most).filter(Boolean);
  return whole.map((line) => JSON.parse(line));
}
