// A time chart on uPlot that follows its box, the colour scheme and the keyboard.

import uPlot from './vendor/uPlot.esm.js';
import { fill, h } from './dom.js';
import { amount, clock } from './format.js';

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {string} colour The name of a CSS variable.
 * @property {import('./types.js').Column} values
 * @property {number} [width]
 * @property {boolean} [dashed]
 * @property {boolean} [filled]
 * @property {boolean} [smooth] It is drawn in steps otherwise.
 * @property {boolean} [aside] It does not stretch the scale far beyond the other lines.
 */

/**
 * @typedef {object} Options
 * @property {string} label
 * @property {number} height
 * @property {boolean} [whole] The scale has only whole numbers.
 * @property {(value: number) => string} [format]
 * @property {(at: number) => void} [pick] Hears of a click, or of Enter.
 * @property {(from: number, to: number) => void} [zoom] Hears of a drag.
 */

const scheme = matchMedia('(prefers-color-scheme: dark)');
const wholeSteps = [1, 10, 100, 1000, 10_000].flatMap(power => [power, 2 * power, 5 * power]);
const font = '11px system-ui, sans-serif';
const [minute, hour, day] = [60, 3600, 86400];
/** For each step between ticks: the label, and the label where a year, month, day, hour, minute or second begins. */
const timeLabels = [
  [28 * day, '{MMM}', '\n{YYYY}', null, null, null, null, null, 1],
  [day, '{WWW} {D}', '\n{MMM}', '\n{MMM}', null, null, null, null, 1],
  [hour, '{HH}:{mm}', '\n{MMM} {D}', null, '\n{MMM} {D}', null, null, null, 1],
  [minute, '{HH}:{mm}', null, null, null, null, null, null, 1],
  [0.001, '{HH}:{mm}:{ss}', null, null, null, null, null, null, 1],
];

/** @param {string} name */
const paint = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {Line[]} lines */
const highest = lines => lines.reduce((most, line) => line.values.reduce((/** @type {number} */ top, value) => Math.max(top, value ?? 0), most), 0);

/**
 * Draws each value until the next column. uPlot's own steps leave a stroke across each gap's edge.
 * @type {uPlot.Series.PathBuilder}
 */
function steps(u, series) {
  const [stroke, area] = [new Path2D(), new Path2D()];
  const [time, values] = [u.data[0], u.data[series]];
  const x = (/** @type {number} */ i) => Math.round(u.valToPos(time[i] ?? u.scales.x.max, 'x', true));
  const floor = u.valToPos(0, 'y', true);
  values.forEach((value, i) => {
    if (value == null) return;
    const y = Math.round(u.valToPos(value, 'y', true));
    if (values[i - 1] == null) stroke.moveTo(x(i), y);
    stroke.lineTo(x(i), y);
    stroke.lineTo(x(i + 1), y);
    area.rect(x(i), y, x(i + 1) - x(i), floor - y);
  });
  return { stroke, fill: area, flags: 0 };
}

export class Plot {
  /** @type {uPlot | undefined} */
  #chart;
  /** @type {Line[]} */
  #lines = [];
  /** @type {number[]} */
  #time = [];
  /** @type {[number, number]} */
  #span = [0, 1];
  /** @type {Set<string>} */
  #hidden = new Set();
  /** @type {number | undefined} */
  #mark;
  #options;
  #box;
  #legend = h('div', { class: 'legend' });
  /** @type {HTMLElement[]} */
  #figures = [];
  #moment = h('span', { class: 'moment' });

  /** @param {Options} options @param {AbortSignal} signal */
  constructor(options, signal) {
    this.#options = options;
    this.#box = h('div', {
      class: 'canvas', tabindex: 0, role: 'application', keydown: event => this.#press(event),
      'aria-label': `${options.label}. The arrow keys move through time${options.pick ? ', and Enter explains the moment' : ''}.`,
    });
    this.element = h('div', { class: 'plot' }, this.#box, this.#legend);
    const resized = new ResizeObserver(() => requestAnimationFrame(() => this.#chart?.setSize(this.#size())));
    resized.observe(this.#box);
    scheme.addEventListener('change', () => this.#build(), { signal });
    signal.addEventListener('abort', () => (resized.disconnect(), this.#chart?.destroy(), (this.#chart = undefined)));
  }

  /**
   * Lines with no value at all are left out. Later lines are drawn over earlier ones, and listed before them.
   * @param {number[]} time
   * @param {Line[]} lines
   * @param {[number, number]} span
   */
  show(time, lines, span) {
    const labels = () => this.#lines.map(line => line.label).join();
    const before = labels();
    [this.#time, this.#span] = [time, span];
    this.#lines = lines.filter(line => line.values.some(value => value !== null));
    if (!this.#chart || labels() !== before) this.#build();
    else this.#chart.setData(this.#data());
    this.#read();
  }

  /** @param {number | undefined} at The moment that is being explained. */
  mark(at) {
    this.#mark = at;
    this.#chart?.redraw(false);
  }

  #size = () => ({ width: this.#box.clientWidth, height: this.#options.height });

  #data = () => /** @type {uPlot.AlignedData} */ ([this.#time, ...this.#lines.map(line => line.values)]);

  /** @returns {[number, number]} */
  #range() {
    const shown = this.#lines.filter(line => !this.#hidden.has(line.label));
    const [main, all] = [highest(shown.filter(line => !line.aside)), highest(shown)];
    const top = all <= Math.max(3 * main, 10) ? all : main;
    return [0, this.#options.whole ? Math.max(top * 1.08, top + 0.5, 1) : top * 1.12 || 1];
  }

  #build() {
    const { format = amount, whole, pick, zoom } = this.#options;
    const axis = { stroke: paint('muted'), font, ticks: { show: false }, grid: { stroke: paint('grid'), width: 1 } };
    this.#chart?.destroy();
    const chart = new uPlot({
      ...this.#size(),
      padding: [8, 20, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: !!zoom, setScale: false, dist: 8 }, sync: { key: 'page', filters: { pub: type => type.startsWith('mousem') || type === 'mouseleave' } } },
      scales: { x: { range: () => this.#span }, y: { range: () => this.#range() } },
      axes: [
        { ...axis, values: timeLabels, space: 76, size: 36, grid: { show: false } },
        { ...axis, size: 46, space: 22, incrs: whole ? wholeSteps : undefined, values: (_, ticks) => ticks.map(format) },
      ],
      series: [{}, ...this.#lines.map(line => ({
        show: !this.#hidden.has(line.label), stroke: paint(line.colour), width: line.width ?? 2, points: { show: false },
        dash: line.dashed ? [5 * devicePixelRatio, 4 * devicePixelRatio] : undefined, fill: line.filled ? `${paint(line.colour)}26` : undefined,
        paths: line.smooth ? uPlot.paths.linear?.() : steps,
      }))],
      hooks: {
        setCursor: [() => this.#read()],
        draw: [u => this.#drawMark(u)],
        setSelect: [u => {
          const { left, width } = u.select;
          u.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          if (width > 0) zoom?.(Math.floor(u.posToVal(left, 'x')), Math.ceil(u.posToVal(left + width, 'x')));
        }],
      },
    }, this.#data(), this.#box);
    chart.over.addEventListener('click', event => pick?.(chart.posToVal(event.clientX - chart.over.getBoundingClientRect().left, 'x')));
    this.#chart = chart;
    this.#figures = this.#lines.map(() => h('b'));
    this.#legend.replaceChildren(...this.#lines.map((line, i) => this.#entry(line, i)).reverse(), this.#moment);
    this.#read();
  }

  /** @param {Line} line @param {number} i */
  #entry(line, i) {
    const swatch = h('i', { class: line.dashed ? 'dashed' : line.filled ? 'filled' : '' });
    swatch.style.color = `var(--${line.colour})`;
    const button = h('button', { type: 'button', 'aria-pressed': String(!this.#hidden.has(line.label)), 'data-line': line.label, click: () => {
      const show = this.#hidden.delete(line.label);
      if (!show) this.#hidden.add(line.label);
      button.setAttribute('aria-pressed', String(show));
      this.#chart?.setSeries(i + 1, { show });
    } }, swatch, line.label, this.#figures[i]);
    return button;
  }

  /** Puts the values under the cursor, or else the last ones, into the legend. */
  #read() {
    const pointed = this.#chart?.cursor.idx ?? null;
    const i = pointed ?? this.#time.length - 1;
    this.#lines.forEach((line, n) => {
      const value = line.values[i] ?? null;
      if (this.#figures[n]) fill(this.#figures[n], value === null ? '–' : (this.#options.format ?? amount)(value));
    });
    fill(this.#moment, pointed !== null && i in this.#time && clock(this.#time[i]));
  }

  /** @param {uPlot} u */
  #drawMark(u) {
    if (this.#mark === undefined || this.#mark < this.#span[0] || this.#mark > this.#span[1]) return;
    u.ctx.fillStyle = paint('mark');
    u.ctx.fillRect(u.valToPos(this.#mark, 'x', true) - devicePixelRatio, u.bbox.top, 2 * devicePixelRatio, u.bbox.height);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const last = this.#time.length - 1;
    const at = this.#chart?.cursor.idx ?? last;
    const stride = event.shiftKey ? Math.ceil(last / 20) : 1;
    const next = new Map([['ArrowLeft', at - stride], ['ArrowRight', at + stride], ['Home', 0], ['End', last], ['Enter', at]]).get(event.key);
    if (next === undefined || last < 0) return;
    event.preventDefault();
    const moment = this.#time[Math.min(Math.max(next, 0), last)];
    this.#chart?.setCursor({ left: this.#chart.valToPos(moment, 'x'), top: 0 });
    if (event.key === 'Enter') this.#options.pick?.(moment);
  }
}
