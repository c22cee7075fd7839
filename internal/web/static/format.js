// Puts numbers, times and the server's fixed words into the reader's terms.

const plain = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });
const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const withDay = new Intl.DateTimeFormat(undefined, { weekday: 'short', day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });

/** @param {number} value */
export function amount(value) {
  if (Math.abs(value) >= 100_000) return compact.format(value);
  return Math.abs(value) >= 1000 ? Math.round(value).toLocaleString('en') : plain.format(value);
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** @param {string} text An RFC 3339 time. */
export const seconds = text => Date.parse(text) / 1000;

/** @param {number} at Unix seconds. */
export const dayAndTime = at => withDay.format(at * 1000);

/** @param {number} at Unix seconds. Only another day than today is named. */
export const clock = at => (new Date(at * 1000).toDateString() === new Date().toDateString() ? timeOnly.format(at * 1000) : dayAndTime(at));

/** @param {number} from @param {number} to */
export const between = (from, to) => [from, to].map(clock(from) === dayAndTime(from) ? dayAndTime : clock).join(' to ');

/** @param {number} length Seconds. */
export function duration(length) {
  if (length < 120) return `${Math.max(0, Math.round(length))} s`;
  if (length < 2 * 3600) return `${Math.round(length / 60)} min`;
  return length < 48 * 3600 ? `${plain.format(Math.round(length / 360) / 10)} h` : `${Math.round(length / 86400)} days`;
}

/** @param {string} word Such as SCALE_IN_CONTROL. */
export const words = word => word.charAt(0) + word.slice(1).toLowerCase().replaceAll('_', ' ').replace('cpu', 'CPU');

/** @param {string} signal */
export const signalName = signal => (signal === 'cpu' ? 'CPU' : signal === 'lb' ? 'Load balancer' : signal.replace(/^metric:/, ''));

/** @param {string} signal @param {number} value */
export const signalValue = (signal, value) => (signal.startsWith('metric:') ? amount(value) : `${Math.round(value * 100)}%`);
