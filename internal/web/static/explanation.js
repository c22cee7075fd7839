// The panel that says why a group has, or had, its size.

import { ask, groupPath, messageOf } from './api.js';
import { fill, h } from './dom.js';
import { clock, seconds, words } from './format.js';
import { badge, card, notice } from './parts.js';

/** @typedef {import('./types.js').Decision} Decision */

/** @param {Decision} decision */
export const change = ({ previousTargetSize: from, targetSize: to }) => (from === to ? `stays ${to}` : `${from} → ${to}`);

/** @param {string} title @param {string[]} sentences */
const part = (title, sentences) => (sentences.some(Boolean) ? h('div', {}, h('h3', {}, title), ...sentences.map(text => h('p', {}, text))) : null);

/**
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {(at: number | undefined, decision?: Decision) => void} moved Hears which moment is explained. No time is now.
 */
export function explanationPanel(name, signal, moved) {
  let latest = 0;
  let past = false;
  const title = h('span', {}, 'Why this size');
  const back = h('button', { type: 'button', hidden: true, click: () => select(undefined) }, 'Back to now');
  const body = h('div', { id: 'explanation', class: 'explanation', tabindex: -1 });
  const element = card(title, back, body);

  /** @param {Record<string, string>} query @param {Decision} [decision] */
  async function load(query, decision) {
    const mine = ++latest;
    /** @type {import('./types.js').Explanation} */
    const e = await ask(groupPath(name, '/explain', query), signal);
    if (mine !== latest) return;
    const recommended = e.recommendedSize !== undefined && e.recommendedSize !== e.targetSize ? `, recommended ${e.recommendedSize}` : '';
    if (past) fill(title, `${decision ? 'Decision' : 'Why'} at ${clock(decision?.time ?? seconds(e.time))}`);
    fill(body,
      h('p', { class: 'verdict' }, h('b', {}, `Target ${decision ? change(decision) : e.targetSize}${recommended}`), badge(words((decision ?? e).rule))),
      h('p', { class: 'reason' }, (decision ?? e).reason),
      ...(past ? e.statusDetails.map(detail => notice(detail)) : []),
      part('What asks for instances', e.asks), part('Next scale-out', [e.scaleOut]), part('Next scale-in', [e.scaleIn]),
      part('Forecast', (e.forecasts ?? []).map(forecast => forecast.summary)));
  }

  /** @param {number | undefined} at Unix seconds. @param {Decision} [decision] */
  async function select(at, decision) {
    past = at !== undefined;
    if (!past && document.activeElement === back) body.focus({ preventScroll: true });
    back.hidden = !past;
    element.classList.toggle('past', past);
    fill(title, at === undefined ? 'Why this size' : `Why at ${clock(at)}`);
    moved(at, decision);
    body.setAttribute('aria-busy', 'true');
    body.setAttribute('aria-live', past ? 'polite' : 'off');
    // A point of a chart has the second in which its window closed.
    /** @type {Record<string, string>} */
    const query = decision ? { decision: String(decision.sequence) } : at === undefined ? {} : { at: String(Math.floor(at) + 1) };
    await load(query, decision).catch(error => fill(body, h('p', { class: 'notice bad' }, messageOf(error))));
    body.removeAttribute('aria-busy');
    if (past) element.scrollIntoView({ block: 'nearest' });
  }

  addEventListener('keydown', event => event.key === 'Escape' && past && select(undefined), { signal });
  return { element, select, refresh: async () => (past ? undefined : load({})) };
}
