// Numbers as words, and words as elements. Names reach the page only as text, never as markup.
/* exported byId, element, percent, signed, relativeChange, scaled, TIME_UNITS, Amounts */
/* exported sizeText, waitCountText, longestText */
'use strict';

const TIME_UNITS = [['s', 1e9], ['ms', 1e6], ['µs', 1e3], ['ns', 1]];
const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const NANOSECONDS_IN = new Map(
  [['seconds', 1e9], ['milliseconds', 1e6], ['microseconds', 1e3], ['nanoseconds', 1]]);

function byId(id) {
  return document.getElementById(id);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  if (share > 0 && share < 0.01) return '<0.01%';
  if (share > 99.99 && share < 100) return '>99.99%';
  return `${Number(share.toFixed(2))}%`;
}

function signed(change, describe) {
  return ['−', '', '+'][Math.sign(change) + 1] + describe(Math.abs(change));
}

// measure is "self" or "total". Only the total says whether something is new or gone.
function relativeChange(sums, measure) {
  const before = sums[`${measure}Before`];
  const after = sums[measure];
  if (!before && after) return sums.totalBefore ? 'from 0' : 'new';
  if (before && !sums.total) return 'gone';
  return signed(after - before, size => percent(size, before));
}

function scaled(value, units) {
  const [name, size] = units.find(unit => value >= unit[1]) || units[units.length - 1];
  return `${Number((value / size).toFixed(2))} ${name}`;
}

// As figure_size() in format/view/figures.c.
function sizeText(bytes) {
  let [size, unit] = [bytes, 0];
  for (; size >= 1023.5; unit++) size /= 1024;
  const decimals = unit ? (size < 10) + (size < 100) : 0;
  return `${Number(size.toFixed(decimals))} ${SIZE_UNITS[unit]}`;
}

function waitCountText({ waitCount }) {
  return Math.round(waitCount).toLocaleString('en');
}

function longestText({ longestUs }) {
  return longestUs ? scaled(longestUs * 1e3, TIME_UNITS) : '0';
}

// Counts, in the profile's own unit.
class Amounts {
  constructor(info) {
    this.info = info;
    this.digits = new Intl.NumberFormat('en', { maximumFractionDigits: info.decimals });
    // A scaled count has more decimals than say anything: two stay, or three digits.
    this.twoDecimals = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });
    this.threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
    this.isSize = info.unit === 'bytes';
    this.isScaled = NANOSECONDS_IN.has(info.unit) || this.isSize;
    this.noun = (info.unit !== 'count' && info.unit) || info.type || 'samples';
  }

  short(count) {
    const { unit, decimals, isDiff } = this.info;
    const value = count / 10 ** decimals;
    if (!this.isScaled && isDiff) {
      return (value < 1 ? this.threeDigits : this.twoDecimals).format(value);
    }
    if (!this.isScaled) return this.digits.format(value);
    if (!value && unit === 'microseconds') return '0';
    if (this.isSize) return sizeText(value);
    return scaled(value * NANOSECONDS_IN.get(unit), TIME_UNITS);
  }

  long(count) {
    const text = this.short(count);
    const { words } = this.info;
    if (words) return `${text} ${text === '1' ? words.replace('objects', 'object') : words}`;
    if (this.isScaled) return text;
    return `${text} ${text === '1' && this.noun === 'samples' ? 'sample' : this.noun}`;
  }

  change(before, after) {
    return signed(after - before, size => this.short(size));
  }
}
