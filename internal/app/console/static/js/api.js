// Calls /api/v1. A failure is an ApiError whose message can be shown as it is.

import { parse } from "./json.js";
import { query } from "./router.js";
import { begin, end, token } from "./session.js";

const READ_TIMEOUT = 30_000; // ms; a replay may take as long as it needs

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(bearer, path, options) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(bearer)); // a header is bytes, not text
  const headers = { Authorization: `Bearer ${bytes}`, "Content-Type": "application/json" };
  let response, text;
  try {
    const send = () => fetch(`../api/v1/${path}`, { ...options, headers, redirect: "error" });
    response = await (options.body ? send() : send().catch(send)); // a browser drops requests when the network changes
    text = await response.text();
  } catch {
    throw new ApiError(0, "The daemon did not answer. Check that it is running.");
  }
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    throw new ApiError(response.status, `Something other than the daemon answered, with status ${response.status}.`);
  }
  const body = parse(text);
  if (!response.ok) throw new ApiError(response.status, body.error);
  return body;
}

async function call(path, options) {
  const bearer = token();
  try {
    return await request(bearer, path, options);
  } catch (error) {
    const refused = error.status === 401 || error.status === 403;
    if (refused && bearer && bearer === token()) end("The daemon no longer accepts your token. Sign in again.");
    throw error;
  }
}

const reading = () => ({ signal: AbortSignal.timeout(READ_TIMEOUT) });

export const get = (path, parameters) => call(path + query(parameters), reading());

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

/** Begins a session, or throws the reason why not. */
export async function signIn(candidate) {
  try {
    await request(candidate, "status", reading());
  } catch (error) {
    if (error.status === 401) throw new Error("The daemon does not know this token.");
    if (error.status === 403) throw new Error("This token lacks the admin role.");
    if (error.status !== 503) throw error; // the token passed and the database is down, which the streams page says
  }
  begin(candidate);
}
