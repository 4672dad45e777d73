// What the page's address holds: the view, which so survives a reload, and at first maybe a token.

export const recall = (name) => new URLSearchParams(location.search).get(name);

export function remember(name, value) {
  const address = new URL(location);
  if (value === null || value === "") address.searchParams.delete(name);
  else address.searchParams.set(name, value);
  history.replaceState(null, "", address);
}

/** The token of a link, or null. It is taken out of the address, which people share. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token !== null) history.replaceState(null, "", location.pathname + location.search);
  return token;
}
