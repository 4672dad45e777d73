// The gateway's API. The token travels in a header, so no other site's request can carry it.

const SILENCE_MS = 25000; // a stream pings more often than this

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const useToken = (token) => sessionStorage.setItem("token", token.replace(/[^!-~]/g, ""));
export const hasToken = () => sessionStorage.getItem("token") !== null;

/** An integer that a double would round becomes a BigInt. */
const parse = (text) =>
  JSON.parse(text, (_, value, { source } = {}) =>
    !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );

async function request(path, parameters, signal) {
  const token = sessionStorage.getItem("token");
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal,
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, body.error);
}

export async function get(path, parameters = {}, signal = AbortSignal.timeout(8000)) {
  return parse(await (await request(path, parameters, signal)).text());
}

export const download = async (path) => (await request(path, {})).blob();

/** Yields lists of events until the connection ends or falls silent. */
export async function* stream(parameters, signal) {
  const response = await request("stream", parameters, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const messages = (rest + value).split("\n\n");
    rest = messages.pop();
    yield messages
      .filter((message) => message.startsWith("id:"))
      .map((message) => parse(message.slice(message.indexOf("{"))));
  }
}
