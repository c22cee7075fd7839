// The page that runs an edited policy over a group's recorded load.

import { ask, groupPath, isUnknown, messageOf } from './api.js';
import { fill, h } from './dom.js';
import { amount, between, duration, seconds } from './format.js';
import { card, empty, groupHeader, noGroup } from './parts.js';
import { Plot } from './plot.js';

/** @typedef {import('./types.js').Run} Run */

const spans = [['1h', 'Last hour'], ['6h', 'Last 6 hours'], ['24h', 'Last 24 hours'], ['7d', 'Last 7 days'], ['0', 'All of the log']];
/** A recorded run has no load for a longer pause than this. */
const gapSec = 90;

/** Edits outlast a look at another page. @type {Map<string, string>} */
const drafts = new Map();

/** @param {number} share */
const percent = share => (share > 0 && share < 1e-5 ? '<0.001%' : `${amount(100 * share)}%`);

/**
 * Label, value, format, and whether a change is shown as a share. For each, less is better.
 * @type {[string, (run: Run) => number | undefined, (value: number) => string, boolean?][]}
 */
const measures = [
  ['Instance-hours', run => run.instanceHours, amount, true],
  ['Cost', run => run.cost, cost => (cost < 1 ? amount(cost) : cost.toFixed(2)), true],
  ['Unserved load', run => run.unserved, percent],
  ['Time overloaded', run => run.overloadedSec, duration],
  ['Instances created', run => run.created, amount],
];

/** @param {Run} recorded @param {Run} tried */
function comparison(recorded, tried) {
  const rows = measures.map(([label, of, format, relative]) => {
    const [was, would] = [of(recorded), of(tried)];
    if (was === undefined || would === undefined) return null;
    const same = format(was) === format(would);
    const by = Math.abs(would - was);
    const difference = `${would > was ? '+' : '−'}${relative && was ? percent(by / was) : format(by).replace('%', ' points')}`;
    return h('tr', {}, h('th', { scope: 'row' }, label), h('td', {}, format(was)), h('td', {}, h('b', {}, format(would))),
      h('td', { class: same ? 'muted' : would < was ? 'better' : 'worse' }, same ? 'same' : difference));
  });
  return h('table', { id: 'comparison', class: 'comparison' },
    h('thead', {}, h('tr', {}, h('td'), ...['Recorded', 'What if', 'Change'].map(title => h('th', { scope: 'col' }, title)))),
    h('tbody', {}, ...rows, h('tr', {}, h('th', { scope: 'row' }, 'Size'), h('td', {}, `${recorded.minSize} to ${recorded.maxSize}`),
      h('td', {}, h('b', {}, `${tried.minSize} to ${tried.maxSize}`)), h('td'))));
}

/**
 * The steps that both runs share, with an empty one in each gap.
 * @param {Run} recorded
 */
function columns(recorded) {
  /** @type {{at: number, index: number}[]} */
  const steps = [];
  recorded.series.forEach((point, index) => {
    const [at, last] = [seconds(point.time), steps.at(-1)?.at];
    if (last && at - last > Math.max(recorded.stepSec, gapSec)) steps.push({ at: last + recorded.stepSec, index: -1 });
    steps.push({ at, index });
  });
  /** @param {Run} run @param {'demand' | 'size' | 'shortfall'} field */
  const column = (run, field) => steps.map(step => run.series[step.index]?.[field] ?? null);
  return { time: steps.map(step => step.at), column };
}

/** @param {string} name @param {string} text */
function download(name, text) {
  const url = URL.createObjectURL(new Blob([text], { type: 'application/yaml' }));
  h('a', { href: url, download: `${name}.yaml` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** @param {string} label @param {HTMLElement} control */
const field = (label, control) => h('label', {}, h('span', {}, label), control);

/**
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {import('./types.js').Page}
 */
export function whatIfPage(name, signal) {
  /** @type {string | undefined} */
  let applied;
  const editor = h('textarea', { id: 'file', rows: 22, wrap: 'off', spellcheck: 'false', autocapitalize: 'off', 'aria-label': 'The group file', input: edited,
    keydown: event => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && form.requestSubmit() });
  const span = h('select', {}, ...spans.map(([value, label]) => h('option', { value, selected: value === '24h' }, label)));
  const price = h('input', { id: 'price', type: 'number', min: 0, step: 'any', placeholder: 'optional' });
  const boot = h('input', { type: 'number', min: 0, max: 86400, step: 1, placeholder: 'as recorded' });
  const run = h('button', { id: 'run', type: 'submit', class: 'primary' }, 'Run');
  const problem = h('div', { role: 'alert' });
  /** @type {HTMLFormElement} */
  const form = h('form', { class: 'stack', submit: event => (event.preventDefault(), void tryIt()) }, editor,
    h('div', { class: 'fields' }, field('Load', span), field('Price an hour', price), field('Boot time, s', boot)), problem,
    h('div', { class: 'actions' }, run, h('button', { id: 'download', type: 'button', click: () => download(name, editor.value) }, 'Download file')),
    h('p', { class: 'hint' }, 'Nothing here changes the group. To use the file: ', h('code', {}, `tideline apply -f ${name}.yaml`)));
  const reset = h('button', { type: 'button', class: 'plain', click: () => ((editor.value = applied ?? ''), edited()) }, 'Reset');

  const sizes = new Plot({ label: 'Recorded and simulated size', height: 240, whole: true }, signal);
  const shortfalls = new Plot({ label: 'Unserved load', height: 130 }, signal);
  const [period, figures, notes] = [h('span', { class: 'muted' }), h('div'), h('ul', { class: 'notes' })];
  const shortfallCard = card('Unserved load', h('span', { class: 'muted' }, 'in instances'), shortfalls.element);
  const invitation = h('div', { class: 'card' }, empty('Try a policy on load that really came',
    'Change a target, a limit or a schedule, and press Run. The recorded load then plays against your file, beside what happened.'));
  const results = h('div', { class: 'stack', hidden: true }, card('Result', period, figures, notes), card('Size', null, sizes.element), shortfallCard);
  const missing = h('div', { class: 'card', hidden: true });
  const body = h('div', { class: 'columns trial', hidden: true }, card('Group file', reset, form), h('div', {}, invitation, results));

  function edited() {
    if (editor.value === applied) drafts.delete(name);
    else drafts.set(name, editor.value);
    results.classList.add('outdated');
  }

  /** @param {import('./types.js').Report} report */
  function show(report) {
    const [recorded, tried] = report.runs;
    const { time, column } = columns(recorded);
    /** @type {[number, number]} */
    const shown = [seconds(recorded.start), seconds(recorded.end)];
    [invitation.hidden, results.hidden, shortfallCard.hidden] = [true, false, !recorded.unserved && !tried.unserved];
    fill(period, between(...shown));
    fill(figures, comparison(recorded, tried));
    fill(notes, ...(report.notes ?? []).map(note => h('li', {}, note.charAt(0).toUpperCase(), note.slice(1).replace(' (--boot-time)', ''))));
    sizes.show(time, [
      { label: 'Load, in full instances', colour: 'signal', values: column(recorded, 'demand'), width: 1, smooth: true, filled: true },
      { label: 'Recorded', colour: 'target', values: column(recorded, 'size'), width: 1.5 },
      { label: 'What if', colour: 'recommended', values: column(tried, 'size') },
    ], shown);
    shortfalls.show(time, [
      { label: 'Recorded', colour: 'target', values: column(recorded, 'shortfall'), width: 1.5 },
      { label: 'What if', colour: 'recommended', values: column(tried, 'shortfall'), width: 1.5, filled: true },
    ], shown);
    results.firstElementChild?.scrollIntoView({ block: 'nearest' });
  }

  async function tryIt() {
    if (run.hasAttribute('aria-busy')) return;
    const file = editor.value;
    run.setAttribute('aria-busy', 'true');
    fill(run, 'Running…');
    fill(problem);
    try {
      const request = { file, price: Number(price.value), bootTimeSec: boot.value ? Number(boot.value) : undefined };
      show(await ask(groupPath(name, '/whatif', { since: span.value }), signal, request));
      results.classList.toggle('outdated', file !== editor.value);
    } catch (error) {
      const message = messageOf(error);
      fill(problem, h('pre', { class: 'notice bad' }, message));
      selectLine(Number(/^[^:\s]+\.yaml:(\d+)/.exec(message)?.[1]));
    }
    run.removeAttribute('aria-busy');
    fill(run, 'Run');
  }

  /** @param {number} line It counts from 1. */
  function selectLine(line) {
    const lines = editor.value.split('\n');
    if (!(line - 1 in lines)) return;
    const end = lines.slice(0, line).join('\n').length;
    editor.focus();
    editor.setSelectionRange(end - lines[line - 1].trimStart().length, end);
  }

  return {
    title: `What if: ${name}`,
    element: h('div', { class: 'stack' }, groupHeader(name, true), missing, body),
    async refresh() {
      if (applied !== undefined) return;
      try {
        applied = /** @type {{file: string}} */ (await ask(groupPath(name, '/file'), signal)).file;
        editor.value = drafts.get(name) ?? applied;
      } catch (error) {
        if (!isUnknown(error)) throw error;
        fill(missing, noGroup(error.message));
      }
      [body.hidden, missing.hidden] = [applied === undefined, applied !== undefined];
    },
  };
}
