// What stands around the graph: the header, the filter, the legend, the tooltip, the status line.
/* exported swatch, Panels */
/* global byId, element, percent, relativeChange, scaled, legendEntries, KINDS, TIME_UNITS */
/* global waitCountText, longestText */
'use strict';

const FILTER_SORTS = {
  host: 'Hosts', container: 'Containers', unit: 'Units', app: 'Apps', process: 'Processes',
  pid: 'PIDs', root: 'Roots',
};
const HEADINGS = new Map([['wall', 'Wall-time profile'], ['off_cpu', 'Off-CPU profile']]);
const MOST_FILTERS_OF_A_SORT = 500;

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
  constructor(profile, amounts) {
    this.amounts = amounts;
    this.info = profile.info;
    this.splitsTime = profile.isWall && !profile.info.isDiff;
    const whole = profile.sum(profile.select(''));
    this.fillHeader(whole);
    this.fillFilter(profile, whole.total + whole.totalBefore);
    byId('legend').replaceChildren(...legendEntries(profile)
      .map(([name, background]) => element('li', {}, swatch(background), name)));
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
      ['Start', startNs && `${start} UTC`],
      ['Duration', durationNs && scaled(durationNs, TIME_UNITS)],
      ['Event', event && (frequencyHz ? `${event} at ${frequencyHz} Hz` : event)],
      ['Total', this.describe(whole, 'total')],
      ...this.describeSplit(whole),
      ['Complete', written && percent(complete, written), complete < 0.9 * written],
      ['Lost', taken && percent(lost, taken), lost > 0.01 * taken],
    ]));
  }

  fillFilter(profile, wholeWeight) {
    const filters = profile.filters();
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
      return `${amounts.short(before)} → ${amounts.long(count)} (${relativeChange(sums, measure)})`;
    }
    return amounts.long(count) + (root ? ` (${percent(count, root.total)})` : '');
  }

  // As definitions, with shares of the sums' own total.
  describeSplit(sums) {
    if (!this.splitsTime) return [];
    return [['On CPU', sums.total - sums.offCpu], ['Off CPU', sums.offCpu]].map(([term, total]) =>
      [term, total && total < sums.total && this.describe({ total }, 'total', sums)]);
  }

  // matchedIn gives the sums of a node's stacks that match.
  showMatched(matchedIn, root, zoomed) {
    const shareOf = node => {
      const { total, totalBefore } = matchedIn(node);
      const before = this.info.isDiff ? `${percent(totalBefore, node.totalBefore)} → ` : '';
      return before + percent(total, node.total);
    };
    const inZoom = zoomed === root ? '' : `, ${shareOf(zoomed)} of the zoom`;
    byId('matched').textContent = `${shareOf(root)} matched${inZoom}`;
  }

  showStatus(node, root) {
    byId('status').textContent = `${node.name}: ${this.describe(node, 'total', root)}`;
  }

  showTooltip(node, { root, zoomed, colourOf }, pointer) {
    const tooltip = byId('tooltip');
    const isInZoom = !this.info.isDiff && zoomed !== root && node.depth > zoomed.depth;
    const waits = node.tree.profile.longestUs && node.tree.profile.sumWaits(node.stacks);
    tooltip.replaceChildren(
      element('strong', {}, swatch(colourOf(node)), node.name),
      element('dl', {}, ...definitions([
        ['Total', this.describe(node, 'total', root)],
        ...this.describeSplit(node),
        ['Waits', waits && waits.longestUs &&
          `${waitCountText(waits)}, the longest ${longestText(waits)}`],
        ['Self', !node.tree.isReversed && this.describe(node, 'self', root)],
        ['Of the zoom', isInZoom && percent(node.total, zoomed.total)],
        ['Kind', KINDS[node.kind].name],
      ])));
    tooltip.hidden = false;
    tooltip.style.left = '0'; // so that the window's edge does not squeeze it while it is measured
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const { clientX: x, clientY: y } = pointer;
    tooltip.style.left = `${Math.max(4, Math.min(x + 14, innerWidth - width - 8))}px`;
    tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : y - height - 12}px`;
  }

  hideTooltip() {
    byId('tooltip').hidden = true;
  }
}
