// Keeps the page and its filters in the address, as #/page/id?name=value, so that any view can be linked to.

/** Spells parameters as a query string, without the empty ones. */
export function query(parameters = {}) {
  const text = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const href = (path, parameters) => `#/${path}${query(parameters)}`;

export function route() {
  const [, name, id, search] = location.hash.match(/^(?:#\/?)?([^/?]*)\/?([^?]*)(.*)/);
  return { name: name || "streams", id, parameters: Object.fromEntries(new URLSearchParams(search)) };
}

/** Draws the present page afresh. */
export const reload = () => dispatchEvent(new Event("hashchange"));

export function go(address) {
  if (address === location.hash) reload();
  else location.hash = address;
}
