// Calls the server's API. Every failure becomes an error whose message can be shown to the user.

const POLL_MS = 500;
const SIGNED_OUT = "Your sign-in has ended. Sign in again in another tab, so that this page keeps your work.";

export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;

// The body is sent as JSON, unless it is a file.
export async function callApi(method, url, body) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await send(url, { method, ...(body instanceof Blob ? { body } : json) });
  return response.status === 204 ? null : response.json();
}

// Fetches a part of a page, rendered and escaped by the server. Scripts never build markup from text.
export async function fetchFragment(url) {
  const template = document.createElement("template");
  template.innerHTML = await (await send(url)).text();
  return template.content.firstElementChild;
}

// Polls for a playback copy or a clip until it is ready. Returns null once `onProgress` returns false.
export async function waitUntilPrepared(url, body, onProgress) {
  for (;;) {
    const answer = await callApi("POST", url, body);
    if (answer.url) return answer;
    if (onProgress(Math.floor(100 * answer.progress)) === false) return null;
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

async function send(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server can't be reached. Is shotscribe serve still running?");
  });
  if (response.ok) return response;
  const { status } = response;
  const answer = await response.json().catch(() => ({}));
  const message = status === 401 ? SIGNED_OUT : (answer.detail ?? `The server answered ${status}.`);
  throw Object.assign(new Error(message), { answer, status });
}
