// Keeps a page current, and says when it is not.

import { APIError, listen, messageOf } from './api.js';
import { byId, fill } from './dom.js';
import { clock } from './format.js';

/** The server speaks at least every 5.5 s. */
const silenceMs = 12_000;
const retryMs = 2_000;

/** @param {number} ms */
const pause = ms => new Promise(resolve => setTimeout(resolve, ms));

/** @param {'live' | 'stale' | ''} state @param {string} [warning] */
function show(state, warning = '') {
  document.body.dataset.live = state;
  fill(byId('pulse'), { live: 'Live', stale: 'Stale', '': '' }[state]);
  fill(byId('stale'), warning);
  byId('stale').hidden = !warning;
}

/**
 * Refreshes a page after each change on the server, until the signal aborts.
 * @param {import('./types.js').Page} page
 * @param {string} group The one whose changes matter, or '' for all.
 * @param {AbortSignal} signal
 */
export async function keepLive(page, group, signal) {
  let current = 0;
  let wanted = false;
  let refreshing = false;
  /** What is wrong with the stream, and with the page's own requests. */
  const trouble = { stream: '', page: '' };

  function report() {
    const why = trouble.stream || trouble.page;
    if (signal.aborted) return;
    if (!why) current = Date.now();
    show(why ? 'stale' : 'live', why && `${why} ${current ? `This page shows ${clock(current / 1000)}, and keeps` : 'This page keeps'} trying.`);
  }

  async function refresh() {
    wanted = true;
    if (refreshing) return;
    for (refreshing = true; wanted && !signal.aborted; ) {
      wanted = false;
      const started = performance.now();
      const slow = setTimeout(() => ((trouble.page = 'The server is slow to answer.'), report()), silenceMs);
      trouble.page = await page.refresh().then(() => '', messageOf);
      clearTimeout(slow);
      report();
      // A page that is costly to make asks less often.
      await pause(Math.min(Math.max(group ? 400 : 1500, 4 * (performance.now() - started)), 5_000));
    }
    refreshing = false;
  }

  show('');
  signal.addEventListener('abort', () => show(''));
  while (!signal.aborted) {
    // A browser has six connections to a server, which hidden tabs must not use up.
    if (document.hidden) {
      await new Promise(resolve => document.addEventListener('visibilitychange', resolve, { once: true }));
      continue;
    }
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    let silence = setTimeout(hangUp, silenceMs);
    document.addEventListener('visibilitychange', hangUp, { signal: connection.signal });
    signal.addEventListener('abort', hangUp, { signal: connection.signal });
    const ended = await listen(`changes?${new URLSearchParams({ group })}`, connection.signal, news => {
      clearTimeout(silence);
      silence = setTimeout(hangUp, silenceMs);
      trouble.stream = news.current ? '' : 'The server cannot read its log.';
      refresh();
    }).catch(error => error);
    clearTimeout(silence);
    hangUp();
    if (!document.hidden) {
      trouble.stream = ended instanceof APIError ? ended.message : 'The connection to the server is lost.';
      report();
      await pause(retryMs);
    }
  }
}
