// The files that the gateway has received. A plain link couldn't carry the token, so a click fetches.

import { download } from "./api.js";
import { byId, html, patch } from "./dom.js";
import { clock, format } from "./values.js";

export const SHOWN = 50;

let failure = "";

byId("files").addEventListener("click", async ({ target }) => {
  if (!target.matches("button")) return;
  const name = target.textContent;
  try {
    const href = URL.createObjectURL(await download(`files/${target.value}`));
    html("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    failure = "";
  } catch (error) {
    failure = `${name}: ${error.message}`;
  }
  byId("files-note").textContent = failure;
});

export function drawFiles({ files, count }, network) {
  byId("files-card").hidden = files.length === 0;
  const more = count > files.length ? `The newest ${files.length} of ${count}` : "";
  byId("files-note").textContent = failure || more;
  patch(byId("files"), files.map((file) => row(file, network)));
}

function row({ id, name, size, source, time, attrs }, network) {
  const pairs = Object.entries(attrs).map(([key, value]) => `${key} ${format(value)}`);
  return html(
    "li",
    { "data-key": id },
    html("button", { value: id, title: "Download" }, name),
    html("span", {}, `${bytes(size)} from ${network.name(source)}`),
    html("small", {}, pairs.join(" · ")),
    html("time", {}, clock(Date.parse(time))),
  );
}

function bytes(size) {
  if (size < 1e3) return `${size} bytes`;
  return size < 1e6 ? `${Math.round(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}
