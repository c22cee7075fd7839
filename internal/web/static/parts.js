// The pieces that more than one page has.

import { h } from './dom.js';
import { duration, signalValue, words } from './format.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./types.js').Summary} Summary */
/** @typedef {import('./types.js').Reading} Reading */

/** Windows close at least every 15 s. */
const overdueSec = 45;

/** @param {string} text @param {string} [tone] good, warn, bad or busy. @param {string} [title] */
export const badge = (text, tone = '', title) => h('span', { class: `badge ${tone}`, title }, text);

/**
 * A group's warnings, and one of the page's own if its load is no longer being recorded.
 * @param {Summary} group
 */
export function warnings(group) {
  const overdue = { type: 'NO_RECENT_LOAD', message: `No load has been recorded for ${duration(group.windowAgeSec)}, so these figures are old.` };
  return group.windowAgeSec > overdueSec && group.status !== 'DELETING' ? [overdue, ...group.statusDetails] : group.statusDetails;
}

/** @param {Summary} group */
export const toneOf = group => (group.status === 'ERROR' ? 'bad' : warnings(group).length ? 'warn' : group.status === 'ACTIVE' ? 'good' : 'busy');

/** @param {import('./types.js').StatusDetail} detail @param {string} [tone] */
export const notice = (detail, tone = 'warn') => h('p', { class: `notice ${tone}` }, h('strong', {}, words(detail.type)), ' ', detail.message);

/** @param {string} title @param {...Child} text */
export const empty = (title, ...text) => h('div', { class: 'empty' }, h('h2', {}, title), h('p', {}, ...text));

/** @param {Child} title @param {Child} tools @param {...Child} body */
export const card = (title, tools, ...body) => h('section', { class: 'card' }, h('header', {}, h('h2', {}, title), tools), ...body);

/** @param {Summary} group */
export const limits = group => (group.maxNumReplicas === undefined ? '–' : `${group.minNumReplicas} to ${group.maxNumReplicas}`);

/** @param {Reading} reading */
export const isShared = reading => reading.kind === 'GROUP_ASSIGNMENT';

/** @param {Reading} reading */
export const targetWords = reading => (isShared(reading) ? `${signalValue(reading.signal, reading.target)} each` : `target ${signalValue(reading.signal, reading.target)}`);

/**
 * A bar with a mark at the target.
 * @param {number} share The value over its target.
 */
export function meter(share) {
  const level = h('span', { class: share > 1.1 ? 'over' : '' });
  level.style.width = `${Math.round(Math.min(Math.max(share, 0) / 1.5, 1) * 100)}%`;
  return h('span', { class: 'meter', 'aria-hidden': 'true' }, level);
}

/** @param {string} name @param {string} [rest] */
export const groupLink = (name, rest = '') => `#/groups/${encodeURIComponent(name)}${rest}`;

/** @param {string} name @param {boolean} trying Whether the page is the what-if. @param {...Child} beside */
export function groupHeader(name, trying, ...beside) {
  return h('div', { class: 'heading' },
    h('div', { class: 'title' }, h('a', { class: 'crumb', href: '#/' }, 'Groups'), h('h1', {}, name), ...beside),
    h('nav', { class: 'segments', 'aria-label': 'Views' },
      h('a', { href: groupLink(name), 'aria-current': !trying && 'page' }, 'Overview'),
      h('a', { href: groupLink(name, '/whatif'), 'aria-current': trying && 'page' }, 'What if')));
}

/** @param {string} message */
export const noGroup = message => empty('No such group', `${message.charAt(0).toUpperCase()}${message.slice(1)} `, h('a', { href: '#/' }, 'See all groups'));
