// Talks to the server, with the session that a sign-in link gave this browser.

const sessionKey = 'tideline.session';

export class APIError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Puts an error into a sentence. One that is not the server's is a fault of the page, and goes to the console too.
 * @param {unknown} error
 */
export function messageOf(error) {
  if (error instanceof APIError) return error.message;
  reportError(error);
  return `The page has failed: ${error}`;
}

/**
 * Says whether the server knows nothing by the name that was asked for.
 * @param {unknown} error
 * @returns {error is APIError}
 */
export const isUnknown = error => error instanceof APIError && [400, 404].includes(error.status);

/** @returns {never} */
function unanswered() {
  throw new APIError(0, 'The server does not answer.');
}

export const signedIn = () => localStorage.getItem(sessionKey) !== null;

export function signOut() {
  localStorage.removeItem(sessionKey);
  dispatchEvent(new Event('signout'));
}

/** @param {string} token */
export async function signIn(token) {
  /** @type {{session: string}} */
  const answer = await (await send('session', {}, { token })).json();
  localStorage.setItem(sessionKey, answer.session);
}

/** @param {string} path @param {RequestInit} options @param {object} [body] */
async function send(path, options, body) {
  const response = await fetch(`api/v1/${path}`, { ...options, ...(body && { method: 'POST', body: JSON.stringify(body) }) }).catch(unanswered);
  if (response.ok) return response;
  const fromProxy = { message: `The server answered ${response.status} ${response.statusText}.` };
  throw new APIError(response.status, (await response.json().catch(() => fromProxy)).message);
}

/** @param {string} path @param {AbortSignal} signal @param {object} [body] */
async function sendSignedIn(path, signal, body) {
  try {
    return await send(path, { signal, headers: { Authorization: `Bearer ${localStorage.getItem(sessionKey)}` } }, body);
  } catch (error) {
    if (error instanceof APIError && error.status === 401) signOut();
    throw error;
  }
}

/**
 * @template T
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {object} [body] It makes the request a POST.
 * @returns {Promise<T>}
 */
export const ask = async (path, signal, body) => (await sendSignedIn(path, signal, body)).json().catch(unanswered);

/** @param {string} name @param {string} [part] @param {Record<string, string>} [query] */
export const groupPath = (name, part = '', query = {}) => `groups/${encodeURIComponent(name)}${part}?${new URLSearchParams(query)}`;

/**
 * Calls each with the data of every server-sent event, until the stream ends. An EventSource could not send the session.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(data: {current: boolean}) => void} each
 */
export async function listen(path, signal, each) {
  const body = (await sendSignedIn(path, signal)).body;
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; reader; ) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = (rest + value).split('\n');
    rest = lines.pop() ?? '';
    lines.filter(line => line.startsWith('data:')).forEach(line => each(JSON.parse(line.slice('data:'.length))));
  }
}
