// The page that lists every group.

import { ask } from './api.js';
import { fill, h, svg } from './dom.js';
import { counted, signalName, signalValue, words } from './format.js';
import { badge, empty, groupLink, isShared, limits, meter, targetWords, toneOf, warnings } from './parts.js';

/** @typedef {import('./types.js').ListedGroup} ListedGroup */

const pageSize = 100;

/** @param {ListedGroup} group @param {number} now */
function sparkline(group, now) {
  const [width, height] = [120, 28];
  const steps = [...group.trend, [now, group.targetSize]];
  const start = Math.min(Math.max(steps[0][0], now - 3600), now - 1);
  const sizes = steps.map(([, size]) => size);
  const top = Math.max(...sizes, 1);
  const x = (/** @type {number} */ at) => Math.round((width * Math.max(0, at - start)) / (now - start));
  const y = (/** @type {number} */ size) => Math.round(height - 1 - ((height - 3) * size) / top);
  const line = `M0 ${y(sizes[0])}${steps.map(([at, size]) => `H${x(at)}V${y(size)}`).join('')}`;
  return svg('svg', { class: 'spark', viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': `From ${Math.min(...sizes)} to ${Math.max(...sizes)}` },
    svg('path', { class: 'area', d: `${line}V${height}H0Z` }), svg('path', { d: line }));
}

/** @param {ListedGroup} group */
function leadingSignal(group) {
  const reading = group.readings.find(reading => reading.leading) ?? group.readings[0];
  if (!reading) return [h('span', { class: 'muted' }, 'No signal')];
  const name = signalName(reading.signal);
  if (reading.value === undefined) return [name, h('span', { class: 'muted' }, ' has no data')];
  const aim = reading.target * (isShared(reading) ? Math.max(1, group.targetSize) : 1);
  return [h('div', {}, name, ' ', h('b', {}, signalValue(reading.signal, reading.value)), h('span', { class: 'muted' }, ` ${targetWords(reading)}`)), meter(reading.value / aim)];
}

/** @param {ListedGroup} group @param {number} now */
function row(group, now) {
  const [tone, trouble] = [toneOf(group), warnings(group)];
  return h('tr', {},
    h('th', { scope: 'row' }, h('a', { href: groupLink(group.name), 'data-key': group.name }, group.name),
      h('small', {}, group.description || (group.provider ? `${group.provider} provider` : 'recommends only'))),
    h('td', { class: 'number', 'data-label': 'Serving' }, h('b', {}, group.servingSize)),
    h('td', { class: 'number', 'data-label': 'Target' }, group.targetSize),
    h('td', { class: 'number', 'data-label': 'Limits' }, limits(group)),
    h('td', { class: 'signal' }, ...leadingSignal(group)),
    h('td', { class: 'trend' }, sparkline(group, now)),
    h('td', { class: 'status' }, ...(trouble.length ? trouble.map(detail => badge(words(detail.type), tone, detail.message)) : [badge(words(group.status), tone)])));
}

/** @param {ListedGroup} group */
const searchText = group => [group.name, group.description, group.provider, group.status, ...warnings(group).map(detail => words(detail.type))].join(' ').toLowerCase();

/** @param {ListedGroup} group */
const urgency = group => ['warn', 'bad'].indexOf(toneOf(group));

/**
 * @param {AbortSignal} signal
 * @returns {import('./types.js').Page}
 */
export function groupsPage(signal) {
  /** @type {import('./types.js').GroupList | undefined} */
  let list;
  let shown = pageSize;
  const search = h('input', { type: 'search', placeholder: 'Search names and warnings', 'aria-label': 'Search groups', 'aria-keyshortcuts': '/',
    input: () => ((shown = pageSize), draw()),
    keydown: event => event.key === 'Enter' && rows.querySelector('a')?.click() });
  const totals = h('span', { class: 'muted' });
  const rows = h('tbody');
  const table = h('table', { class: 'groups', hidden: true },
    h('thead', {}, h('tr', {}, ...['Group', 'Serving', 'Target', 'Limits', 'Leading signal', 'Last hour', 'Status'].map((title, i) => h('th', { scope: 'col', class: i && i < 4 ? 'number' : '' }, title)))),
    rows);
  const foot = h('div', {}, h('p', { class: 'empty' }, 'Loading…'));

  function draw() {
    if (!list) return;
    const { groups, time } = list;
    const terms = search.value.toLowerCase().split(/\s+/);
    const found = groups.filter(group => terms.every(term => searchText(group).includes(term))).sort((a, b) => urgency(b) - urgency(a));
    const troubled = groups.filter(group => urgency(group) >= 0).length;
    fill(totals, groups.length > 0 && `${counted(groups.length, 'group')} · ${counted(groups.reduce((sum, group) => sum + group.servingSize, 0), 'instance')} serving`,
      troubled > 0 && ` · ${troubled} with warnings`);
    fill(rows, ...found.slice(0, shown).map(group => row(group, time)));
    table.hidden = !found.length;
    fill(foot,
      !groups.length && empty('No groups yet', 'Describe one in a file, and run ', h('code', {}, 'tideline apply -f web.yaml'), '. It will appear here.'),
      groups.length > 0 && !found.length && empty('No group matches', 'The search looks at names, descriptions, providers and warnings.'),
      found.length > shown && h('p', { class: 'more' }, `${shown} of ${found.length}`,
        h('button', { type: 'button', 'data-key': 'more', click: () => ((shown += pageSize), draw()) }, 'Show more')));
  }

  addEventListener('keydown', event => {
    if (event.key === '/' && event.target !== search) event.preventDefault(), search.focus();
  }, { signal });

  return {
    title: 'Groups',
    element: h('div', { class: 'stack' },
      h('div', { class: 'heading' }, h('div', { class: 'title' }, h('h1', {}, 'Groups'), totals), search),
      h('section', { class: 'card flush' }, table, foot)),
    async refresh() {
      list = await ask('groups', signal);
      draw();
    },
  };
}
