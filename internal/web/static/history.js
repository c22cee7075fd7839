// A group's charts and decisions, over a time that the reader chooses.

import { ask, groupPath, messageOf } from './api.js';
import { fill, h } from './dom.js';
import { change, explanationPanel } from './explanation.js';
import { between, clock, counted, duration, signalName, signalValue, words } from './format.js';
import { card, groupLink, isShared } from './parts.js';
import { Plot } from './plot.js';

/** @typedef {import('./types.js').Chart} Chart */
/** @typedef {import('./types.js').Reading} Reading */
/** @typedef {import('./types.js').Decision} Decision */

/** Each range's label, and its value of since. */
const ranges = [['5m', '5m'], ['1h', '1h'], ['6h', '6h'], ['24h', '24h'], ['7d', '7d'], ['All', '0']];
const shortestZoomSec = 20;

/** @param {Chart} chart @param {boolean} predictive @returns {import('./plot.js').Line[]} */
const sizeLines = (chart, predictive) => [
  { label: 'Max', colour: 'limit', values: chart.maximum, width: 1, dashed: true, aside: true },
  { label: 'Min', colour: 'limit', values: chart.minimum, width: 1, dashed: true },
  { label: 'Schedule', colour: 'schedule', values: chart.scheduled, width: 1.5, filled: true },
  { label: predictive ? 'Forecast' : 'Forecast (off)', colour: 'forecast', values: chart.forecast, width: 1.5, dashed: true },
  { label: 'Least serving', colour: 'serving', values: chart.stepSec >= 60 ? chart.leastServing : [], width: 0.6 },
  { label: 'Recommended', colour: 'recommended', values: chart.recommended, width: 1.5, dashed: true },
  { label: 'Serving', colour: 'serving', values: chart.serving, filled: true },
  { label: 'Target', colour: 'target', values: chart.target, width: 1.5 },
];

/** @param {Chart} chart @param {Reading} reading @returns {import('./plot.js').Line[]} */
function signalLines(chart, reading) {
  const { mean = [], peak = [], target = [] } = chart.signals[reading.signal] ?? {};
  // An amount of work is compared with what the whole group should take on.
  const aim = isShared(reading) ? target.map((each, i) => each && each * (chart.target[i] ?? 0)) : target;
  return [
    { label: 'Peak', colour: 'signal', values: chart.stepSec >= 60 ? peak : [], width: 0.6, smooth: true },
    { label: isShared(reading) ? 'Target for the group' : 'Target', colour: 'target', values: aim, width: 1.2, dashed: true },
    { label: chart.stepSec >= 60 ? 'Mean' : 'Value', colour: 'signal', values: mean, smooth: true, filled: true },
  ];
}

/**
 * @param {string} name
 * @param {URLSearchParams} address The page's query, which may have since and until.
 * @param {AbortSignal} signal
 */
export function historyPanels(name, address, signal) {
  /** @type {Record<string, string>} */
  let span = { since: address.get('since') ?? '1h', ...(address.has('until') && { until: address.get('until') ?? '' }) };
  /** @type {Chart | undefined} */
  let chart;
  /** @type {Reading[]} */
  let readings = [];
  /** @type {Decision | undefined} */
  let opened;
  let loadedAt = 0;
  /** @type {Map<string, {plot: Plot, element: HTMLElement}>} */
  const signalCards = new Map();

  const explanation = explanationPanel(name, signal, (at, decision) => {
    opened = decision;
    [sizes, ...[...signalCards.values()].map(each => each.plot)].forEach(plot => plot.mark(at));
    drawDecisions();
  });
  const gestures = {
    pick: (/** @type {number} */ at) => {
      // Left of a young group's first decision there is nothing else to explain.
      const first = chart?.decisions[0];
      if (first && first.time === chart?.time[0] && at < first.time + 1) explanation.select(first.time, first);
      else explanation.select(at);
    },
    zoom: (/** @type {number} */ from, /** @type {number} */ to) => void choose({ since: String(from), until: String(Math.max(to, from + shortestZoomSec)) }),
  };
  const sizes = new Plot({ label: 'Size over time', height: 250, whole: true, ...gestures }, signal);
  const picker = h('div', { class: 'segments', role: 'group', 'aria-label': 'Time range' });
  const hint = h('p', { class: 'hint' });
  const signals = h('div', { class: 'signals' });
  const decisions = h('ol', { id: 'decisions', class: 'decisions' });
  const decisionCount = h('span', { class: 'muted' });

  function drawPicker() {
    fill(picker, ...ranges.map(([label, since]) => h('button', {
      type: 'button', 'data-key': label, 'aria-pressed': String(!span.until && span.since === since), click: () => void choose({ since }),
    }, label)));
  }

  /** @param {Record<string, string>} next */
  async function choose(next) {
    [span, loadedAt] = [next, 0];
    history.replaceState(null, '', groupLink(name, `?${new URLSearchParams(span)}`));
    drawPicker();
    await load().catch(error => fill(hint, messageOf(error)));
  }

  function drawDecisions() {
    if (!chart) return;
    const listed = chart.decisions.length;
    fill(decisionCount, chart.decisionCount > listed ? `last ${listed} of ${counted(chart.decisionCount, 'decision')}` : listed > 0 && `${listed} in this time`);
    fill(decisions, !listed && h('li', { class: 'empty' }, 'No decision in this time.'), ...chart.decisions.toReversed().map(decision => {
      const direction = ['in', 'hold', 'out'][Math.sign(decision.targetSize - decision.previousTargetSize) + 1];
      return h('li', {}, h('button', {
        type: 'button', class: direction, 'data-key': decision.sequence, 'aria-pressed': String(decision.sequence === opened?.sequence),
        click: () => void explanation.select(decision.time, decision),
      }, h('b', {}, change(decision)), h('span', { class: 'muted' }, words(decision.rule)), h('time', {}, clock(decision.time)), h('span', { class: 'why' }, decision.reason)));
    }));
  }

  /** @param {Reading} reading */
  function signalCard(reading) {
    const title = signalName(reading.signal);
    let found = signalCards.get(reading.signal);
    if (!found) {
      const plot = new Plot({ label: `${title} over time`, height: 150, format: value => signalValue(reading.signal, value), ...gestures }, signal);
      signalCards.set(reading.signal, (found = { plot, element: card(title, h('span', { class: 'muted' }), plot.element) }));
      signals.append(found.element);
    }
    return found;
  }

  function draw() {
    if (!chart) return;
    // A young group fills the chart with the time that it has.
    const start = span.until || !chart.time.length ? chart.from : Math.min(chart.time[0], chart.to - 60);
    /** @type {[number, number]} */
    const shown = [start, Math.max(chart.to, start + 1)];
    sizes.show(chart.time, sizeLines(chart, readings.some(reading => reading.predictive)), shown);
    signalCards.forEach(({ element }, name) => (element.hidden = !readings.some(reading => reading.signal === name)));
    for (const reading of readings) {
      const { plot, element } = signalCard(reading);
      plot.show(chart.time, signalLines(chart, reading), shown);
      fill(/** @type {Element} */ (element.querySelector('header .muted')), reading.value === undefined ? 'no data now' : `asks for ${reading.need} now`);
    }
    fill(hint,
      span.until && `${between(chart.from, chart.to)}; choose a range to follow the present again. `,
      chart.partial ? 'Older history is still being read. ' : !chart.time.length && 'The log has nothing of this time. ',
      chart.time.length > 0 && `Click a moment to have it explained, or drag to zoom.${chart.stepSec >= 60 ? ` Sizes are the highest of each ${duration(chart.stepSec)}.` : ''}`);
    drawDecisions();
  }

  async function load() {
    const asked = span;
    /** @type {Chart} */
    const answer = await ask(groupPath(name, '/chart', asked), signal);
    if (asked !== span) return;
    [chart, loadedAt] = [answer, Date.now()];
    draw();
  }

  drawPicker();
  return {
    sizes: card('Size', picker, h('div', { id: 'sizes' }, sizes.element), hint), signals,
    explanation: explanation.element, decisions: card('Decisions', decisionCount, decisions),
    /** @param {Reading[]} now */
    async refresh(now) {
      readings = now;
      // A time in the past does not change, and a long one hardly does.
      const due = !loadedAt || !chart || chart.partial || (!span.until && (chart.stepSec < 60 || Date.now() - loadedAt > 15_000));
      await Promise.all([due ? load() : draw(), explanation.refresh()]);
    },
  };
}
