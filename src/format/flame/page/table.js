// The table of functions.
/* exported FunctionTable */
/* global byId, element, relativeChange, swatch, KINDS, waitCountText, longestText */
/* global briefName, isNoise */
'use strict';

const ROWS_AT_A_TIME = 200;

class FunctionTable {
  constructor(amounts, page) {
    const { view, selection: { profile } } = page;
    Object.assign(this, { profile, amounts, view, page });
    byId('functions').classList.toggle('diff', profile.info.isDiff);
    this.columns = [...profile.info.isDiff ? this.changeColumns() : this.shareColumns(),
      ...this.splitColumns(), ...this.waitColumns(), this.kindColumn(), this.nameColumn()];
    byId('columns').replaceChildren(...this.columns.map(column => element('th',
      { className: column.key },
      element('button', { onclick: () => this.sortBy(column) }, column.title))));
    byId('more').onclick = () => this.addRows();
  }

  // A column has a key for the URL, a title, a value to sort by, and a maker of cells.
  amountColumn(key, title) {
    const value = row => row[key];
    return { key, title, value, cell: row => element('td', {}, this.amounts.short(row[key])) };
  }

  shareColumns() {
    return [['self', 'Self'], ['total', 'Total']].flatMap(([key, title]) => {
      const cell = row => {
        const share = `${(100 * row[key] / this.scene.zoomed.total).toFixed(2)}%`;
        const made = element('td', { className: 'share' }, share);
        made.style.setProperty('--share', share);
        return made;
      };
      return [this.amountColumn(key, title),
        { key: `${key}Share`, title: `${title} %`, value: row => row[key], cell }];
    });
  }

  splitColumns() {
    if (!this.profile.isWall || this.profile.info.isDiff) return [];
    const value = row => row.total - row.offCpu;
    const cell = row => element('td', {}, this.amounts.short(value(row)));
    return [{ key: 'onCpu', title: 'On CPU', value, cell }, this.amountColumn('offCpu', 'Off CPU')];
  }

  waitColumns() {
    if (!this.profile.longestUs) return [];
    return [['waitCount', 'Waits', waitCountText], ['longestUs', 'Longest', longestText]].map(
      ([key, title, text]) =>
        ({ key, title, value: row => row[key], cell: row => element('td', {}, text(row)) }));
  }

  changeColumns() {
    return [['self', 'Self'], ['total', 'Total']].flatMap(([key, title]) => {
      const before = `${key}Before`;
      const change = row => row[key] - row[before];
      const mark = row => (isNoise(this.profile.info, row, key)
        ? { className: 'noise', title: 'Chance can explain this change' }
        : { className: ['shrank', '', 'grew'][Math.sign(change(row)) + 1] });
      const cell = row => element('td', mark(row),
        this.amounts.change(row[before], row[key]),
        change(row) ? ` (${relativeChange(row, key)})` : '');
      return [{ key: `${key}Change`, title: `${title} change`, value: change, cell },
        this.amountColumn(before, 'Before'), this.amountColumn(key, 'After')];
    });
  }

  kindColumn() {
    const value = row => KINDS[this.profile.kinds[row.caption]].name;
    const cell = row => element('td', { className: 'kind' }, value(row));
    return { key: 'kind', title: 'Kind', value, cell, isText: true };
  }

  nameColumn() {
    const value = row => this.profile.names[row.caption];
    const cell = row => {
      const { page, profile } = this;
      const { caption } = row;
      const name = value(row);
      const isUnnamed = profile.unnamed.has(caption);
      const colour = this.scene.colourOf({ ...row, name, isUnnamed, kind: profile.kinds[caption] });
      // The style sheet shows an action's label, so that copied rows do not hold it.
      const action = (className, label, title, onclick) => {
        const made = element('button', { className: `action ${className}`, title, onclick });
        made.setAttribute('aria-label', label);
        return made;
      };
      return element('td', {}, element('div', {},
        element('button', {
          className: isUnnamed ? 'unnamed' : '',
          title: `${name}\nFind it in the flame graph`,
          onclick: () => page.reveal(caption),
        }, swatch(colour), briefName(name)),
        action('around', 'Callers', 'Its callers and callees', () => page.showFunction(caption)),
        action('hide', 'Hide', 'Count it as part of its callers',
          () => page.toggleHidden(String(caption)))));
    };
    return { key: 'name', title: 'Function', value, cell, isText: true };
  }

  // The view's sort is a column's key, after a minus if the column's usual order is flipped.
  get order() {
    const { sort } = this.view;
    const column = this.columns.find(each => each.key === sort.replace(/^-/, ''));
    const { isDiff, comparesRange } = this.profile.info;
    // A diff opens with its largest changes of either sign. But in a spike, what has given way to
    // it shrinks by as much, and explains nothing.
    const isBySize = !column && isDiff && !comparesRange;
    return { column: column || this.columns[0], isFlipped: sort.startsWith('-'), isBySize };
  }

  sortBy(column) {
    const { column: last, isFlipped, isBySize } = this.order;
    const shouldFlip = last === column && !isFlipped && !isBySize;
    this.view.adjust({ sort: (shouldFlip ? '-' : '') + column.key });
  }

  // Whether the row has the sort of change that the view asks for.
  isWanted(row) {
    const { info } = this.profile;
    const { only, change: measure } = this.view;
    if (!info.isDiff || !only) return true;
    const change = row[measure] - row[`${measure}Before`];
    return {
      grew: change > 0,
      shrank: change < 0,
      new: !row.totalBefore,
      gone: !row.total,
      real: change !== 0 && !isNoise(info, row, measure),
    }[only];
  }

  // scene: { zoomed: node, colourOf: function, matches: flags by caption, or null }
  show(scene) {
    if (!this.scene || this.scene.zoomed !== scene.zoomed) {
      this.functions = this.profile.functions(scene.zoomed.stacks);
    }
    this.scene = scene;
    const { column, isFlipped, isBySize } = this.order;
    const sign = Boolean(column.isText) === isFlipped ? -1 : 1;
    const value = isBySize ? row => Math.abs(column.value(row)) : column.value;
    const compare = (a, b) => (a > b) - (a < b);
    this.rows = this.functions
      .filter(row => (!scene.matches || scene.matches[row.caption]) && this.isWanted(row))
      .sort((a, b) => sign * compare(value(a), value(b)) || b.total - a.total);
    const direction = sign > 0 ? 'ascending' : 'descending';
    [...byId('columns').children].forEach((heading, i) => {
      if (this.columns[i] !== column) heading.removeAttribute('aria-sort');
      else heading.setAttribute('aria-sort', isBySize ? 'other' : direction);
    });
    byId('no-rows').hidden = this.rows.length > 0;
    byId('rows').replaceChildren();
    this.addRows();
  }

  addRows() {
    const body = byId('rows');
    const shown = body.children.length;
    body.append(...this.rows.slice(shown, shown + ROWS_AT_A_TIME)
      .map(row => element('tr', {}, ...this.columns.map(column => column.cell(row)))));
    const left = this.rows.length - body.children.length;
    byId('more').hidden = !left;
    byId('more').textContent = `Show more (${left.toLocaleString('en')} left)`;
  }
}
