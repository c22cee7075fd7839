// The page of one group.

import { ask, groupPath, isUnknown, messageOf } from './api.js';
import { fill, h } from './dom.js';
import { counted, dayAndTime, duration, seconds, signalName, signalValue, words } from './format.js';
import { historyPanels } from './history.js';
import { badge, card, groupHeader, limits, meter, noGroup, notice, toneOf, warnings } from './parts.js';

/** @typedef {import('./types.js').Group} Group */
/** @typedef {import('./types.js').Reading} Reading */

const pageSize = 50;
/** @type {Record<string, string>} */
const tones = { RUNNING: 'good', HEALTHY: 'good', CREATING: 'busy', STARTING: 'busy', UNHEALTHY: 'bad', TIMEOUT: 'bad' };

/** @param {string} label @param {string | number} value @param {string} note */
const figure = (label, value, note) => h('div', { 'data-figure': label }, h('dt', {}, label), h('dd', {}, h('b', {}, value), h('small', {}, note)));

/** @param {Group} group */
const figures = group => [
  figure('Serving', group.servingSize, `of ${counted(group.currentSize, 'instance')}`),
  figure('Target', group.targetSize, group.provider ? `${group.provider} provider` : 'recommends only'),
  figure('Recommended', group.recommendedSize ?? '–', group.mode ? `mode ${words(group.mode).toLowerCase()}` : 'no policy'),
  figure('Limits', limits(group), ''),
];

const blank = () => h('td', { class: 'blank muted' }, '–');

/** @param {import('./types.js').Instance} instance @param {Reading[]} loads */
function instanceRow(instance, loads) {
  const failing = tones[instance.health ?? ''] === 'bad';
  return h('tr', {},
    h('th', { scope: 'row' }, instance.name, h('small', {}, instance.address, instance.address && instance.port ? `:${instance.port}` : '')),
    h('td', {}, badge(words(instance.state), tones[instance.state]), instance.protected && badge('Protected'), instance.busy && badge('Busy'),
      instance.since && h('span', { class: 'muted' }, ` ${duration(Date.now() / 1000 - seconds(instance.since))}`), instance.note && h('small', { class: 'note' }, instance.note)),
    instance.health ? h('td', {}, badge(words(instance.health), tones[instance.health]), failing && h('small', { class: 'note' }, instance.healthDetail)) : blank(),
    instance.zone ? h('td', { 'data-label': 'Zone' }, instance.zone) : blank(),
    ...loads.map(load => {
      const value = instance.values?.[load.signal];
      return value === undefined ? blank() : h('td', { 'data-label': signalName(load.signal) }, signalValue(load.signal, value), meter(value / load.target));
    }));
}

/** @param {import('./types.js').Occurrence} occurrence */
function scheduleRow(occurrence) {
  const [start, end] = [seconds(occurrence.start), seconds(occurrence.end)];
  const active = start <= Date.now() / 1000;
  return h('li', {}, h('div', {}, h('b', {}, occurrence.name), ' ', active && badge('Active', 'good'),
    h('small', {}, active ? `until ${dayAndTime(end)}` : `${dayAndTime(start)}, for ${duration(end - start)}`)), h('span', {}, `at least ${occurrence.minRequiredReplicas}`));
}

/**
 * @param {string} name
 * @param {URLSearchParams} address
 * @param {AbortSignal} signal
 * @returns {import('./types.js').Page}
 */
export function groupPage(name, address, signal) {
  let limit = pageSize;
  const panels = historyPanels(name, address, signal);
  const [status, notices, missing] = [h('span', { class: 'beside' }), h('div', { class: 'stack notices' }), h('div', { class: 'card', hidden: true })];
  const [numbers, head, rows, foot] = [h('dl', { class: 'figures' }), h('tr'), h('tbody'), h('div')];
  const again = () => void loadGroup().catch(error => fill(foot, h('p', { class: 'empty' }, messageOf(error))));
  const filter = h('input', { type: 'search', placeholder: 'Filter', 'aria-label': 'Filter instances by name, state, health, zone or address', input: again });
  const table = h('table', { class: 'instances' }, h('thead', {}, head), rows);
  const upcoming = h('ul', { class: 'schedules' });
  const schedules = card('Coming schedules', null, upcoming);
  const body = h('div', { class: 'stack', hidden: true }, notices, numbers, h('div', { class: 'columns overview' },
    h('div', { class: 'stack' }, panels.sizes, panels.signals, card('Instances', filter, table, foot)),
    h('div', { class: 'stack' }, panels.explanation, panels.decisions, schedules)));

  async function loadGroup() {
    const match = filter.value;
    /** @type {Group} */
    const group = await ask(groupPath(name, '', { limit: String(limit), match }), signal);
    if (match !== filter.value) return group;
    const loads = group.readings.filter(reading => !reading.kind.startsWith('GROUP_'));
    fill(status, badge(words(group.status), toneOf(group)), group.spec.description && h('span', { class: 'muted description' }, group.spec.description));
    fill(notices, ...warnings(group).map(detail => notice(detail, toneOf(group))));
    fill(numbers, ...figures(group));
    fill(head, ...['Name', 'State', 'Health', 'Zone', ...loads.map(load => signalName(load.signal))].map(title => h('th', { scope: 'col' }, title)));
    fill(rows, ...group.instances.map(instance => instanceRow(instance, loads)));
    table.hidden = !group.instances.length;
    fill(foot,
      table.hidden && h('p', { class: 'empty' }, match ? 'No instance matches.' : group.provider ? 'The group has no instances.' : 'No machine reports to this group, and it has no provider to create any.'),
      group.instanceCount > limit && h('p', { class: 'more' }, `${limit} of ${group.instanceCount}`,
        h('button', { type: 'button', 'data-key': 'more', click: () => ((limit += pageSize), again()) }, 'Show more')));
    fill(upcoming, ...group.upcoming.map(scheduleRow));
    schedules.hidden = !group.upcoming.length;
    return group;
  }

  return {
    title: name,
    element: h('div', { class: 'stack' }, groupHeader(name, false, status), missing, body),
    async refresh() {
      const group = await loadGroup().catch(error => {
        if (!isUnknown(error)) throw error;
        fill(missing, noGroup(error.message));
        fill(status);
      });
      [body.hidden, missing.hidden] = [!group, !!group];
      if (group) await panels.refresh(group.readings);
    },
  };
}
