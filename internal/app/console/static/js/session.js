// Keeps the admin token for the life of the tab. There is no cookie, so a request
// that another site makes carries no authority.

const KEY = "tidemark.token";

/** Fires "change" on signing in or out, with the reason for the latter as its detail. */
export const session = new EventTarget();

export const token = () => sessionStorage.getItem(KEY);

export function begin(newToken) {
  sessionStorage.setItem(KEY, newToken);
  session.dispatchEvent(new CustomEvent("change"));
}

export function end(reason) {
  sessionStorage.removeItem(KEY);
  session.dispatchEvent(new CustomEvent("change", { detail: reason }));
}

/** Returns the token of a #token=… link, if any, and wipes it from the address and the tab's history. */
export function takeLinkToken() {
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (linked !== null) history.replaceState(null, "", location.pathname);
  return linked;
}
