// What stands around the graph: the header, the filter, the legend, the status line.
/* exported swatch, definitions, Panels */
/* global byId, element, percent, relativeChange, scaled, legendEntries, TIME_UNITS */
/* global briefName, isNoise, fewSamplesText */
'use strict';

const FIRST_DATE_NS = 1e18; // before that, the clock counts from the boot
const FILTER_SORTS = {
  host: 'Hosts', container: 'Containers', unit: 'Units', app: 'Apps', process: 'Processes',
  pid: 'PIDs', root: 'Roots',
};
const HEADINGS = new Map([
  ['wall', 'Wall-time profile'], ['off_cpu', 'Off-CPU profile'],
  ['inuse_space', 'Heap profile'], ['inuse_objects', 'Heap profile'],
  ['alloc_space', 'Allocation profile'], ['alloc_objects', 'Allocation profile'],
]);
const MOST_FILTERS_OF_A_SORT = 500;
const STATUS_PX_A_LETTER = 14; // which leaves half the line to the figures

function swatch(background) {
  const made = element('span', { className: 'swatch' });
  made.style.background = background;
  return made;
}

// Each is [term, text, whether it warns]; those without a text are left out.
function definitions(entries) {
  return entries.filter(entry => entry[1]).map(([term, text, warns]) => element('div',
    { className: warns ? 'warning' : '' }, element('dt', {}, term), element('dd', {}, text)));
}

class Panels {
  // time is as for Profile.select().
  constructor(profile, amounts, time) {
    this.amounts = amounts;
    this.info = profile.info;
    this.splitsTime = profile.isWall && !profile.info.isDiff;
    const whole = profile.sum(profile.select('', time));
    this.fillFilter(profile, time, whole.total + whole.totalBefore);
    byId('legend').replaceChildren(...legendEntries(profile)
      .map(([name, background]) => element('li', {}, swatch(background), name)));
  }

  // root has the stacks that the range, the filter and the sort of time leave.
  showSelection(root, filter) {
    this.fillHeader(root);
    byId('few').textContent = fewSamplesText(this.info, root);
    const select = byId('filter');
    if (filter && ![...select.options].some(option => option.value === filter)) {
      const name = filter.slice(filter.indexOf(':') + 1);
      select.append(new Option(root.weight ? name : `${name} (0%)`, filter));
      select.hidden = false;
    }
  }

  fillHeader(whole) {
    const { title, host, event, isDiff, startNs, durationNs, frequencyHz } = this.info;
    const { taken, written, complete, lost } = this.info;
    const ofDiff = this.info.comparesRange ? 'The range against the rest' : 'Profile diff';
    const heading = title || (isDiff ? ofDiff : HEADINGS.get(this.info.type) || 'Profile');
    const start = new Date(startNs / 1e6).toISOString().slice(0, 19).replace('T', ' ');
    byId('title').textContent = heading;
    document.title = [heading, host, 'hostprof'].filter(Boolean).join(' · ');
    byId('facts').replaceChildren(...definitions([
      ['Host', host],
      ['Start', startNs >= FIRST_DATE_NS && `${start} UTC`],
      ['Duration', durationNs && scaled(durationNs, TIME_UNITS)],
      ['Event', event && (frequencyHz ? `${event} at ${frequencyHz} Hz` : event)],
      ['Total', this.describe(whole, 'total')],
      ...this.describeSplit(whole),
      ['Complete', written && percent(complete, written), complete < 0.9 * written],
      ['Lost', taken && percent(lost, taken), lost > 0.01 * taken],
    ]));
  }

  fillFilter(profile, time, wholeWeight) {
    const filters = profile.filters(time);
    const select = byId('filter');
    select.hidden = !filters.length;
    select.replaceChildren(new Option(profile.hasOwners ? 'All processes' : 'All roots', ''));
    for (const [sort, label] of Object.entries(FILTER_SORTS)) {
      const options = filters.filter(([filter]) => filter.startsWith(`${sort}:`))
        .slice(0, MOST_FILTERS_OF_A_SORT).map(([filter, weight]) => new Option(
          `${filter.slice(sort.length + 1)} (${percent(weight, wholeWeight)})`, filter));
      if (options.length) select.append(element('optgroup', { label }, ...options));
    }
  }

  // measure is "self" or "total". With a root, it gives the share too.
  describe(sums, measure, root) {
    const { amounts } = this;
    const before = sums[`${measure}Before`];
    const count = sums[measure];
    if (this.info.isDiff) {
      const size = amounts.isSize && before !== count ? `${amounts.change(before, count)}, ` : '';
      const change = size + relativeChange(sums, measure);
      return `${amounts.short(before)} → ${amounts.long(count)} (${change})`;
    }
    return amounts.long(count) + (root ? ` (${percent(count, root.total)})` : '');
  }

  // As definitions, with shares of the sums' own total.
  describeSplit(sums) {
    if (!this.splitsTime) return [];
    return [['On CPU', sums.total - sums.offCpu], ['Off CPU', sums.offCpu]].map(([term, total]) =>
      [term, total && total < sums.total && this.describe({ total }, 'total', sums)]);
  }

  describeNoise(sums, hasSelf) {
    const measures = ['total', ...hasSelf ? ['self'] : []]
      .filter(measure => isNoise(this.info, sums, measure));
    return measures.length ? `Chance can explain the change in ${measures.join(' and in ')}` : '';
  }

  showMatched({ matches, problem }, root, zoomed) {
    byId('matched').textContent = problem || '';
    if (!matches || problem) return;
    const { profile } = root.tree;
    const matchedIn = node =>
      profile.sum(node.stacks.filter(stack => profile.holdsAny(stack, matches)));
    const shareOf = node => {
      const { total, totalBefore } = matchedIn(node);
      const before = this.info.isDiff ? `${percent(totalBefore, node.totalBefore)} → ` : '';
      return before + percent(total, node.total);
    };
    const inZoom = zoomed.stacks === root.stacks ? '' : `, ${shareOf(zoomed)} of the zoom`;
    const size = this.amounts.isSize ? ` (${this.describeSizes(matchedIn(root))})` : '';
    byId('matched').textContent = `${shareOf(root)} matched${size}${inZoom}`;
  }

  describeSizes({ total, totalBefore }) {
    const sizes = this.info.isDiff ? [totalBefore, total] : [total];
    return sizes.map(size => this.amounts.short(size)).join(' → ');
  }

  showStatus(node, root) {
    const name = briefName(node.name, Math.round(innerWidth / STATUS_PX_A_LETTER));
    const doubt = isNoise(this.info, node, 'total') ? ', within noise' : '';
    const role = node.isOfWaker ? 'ended waits of ' : '';
    byId('status').replaceChildren(element('span', {}, name),
      element('span', {}, `: ${role}${this.describe(node, 'total', root)}${doubt}`));
  }
}
