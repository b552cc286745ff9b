// The table of functions.
/* exported FunctionTable */
/* global byId, element, relativeChange, swatch, KINDS, waitCountText, longestText */
'use strict';

const ROWS_AT_A_TIME = 200;

class FunctionTable {
  constructor(profile, amounts, view) {
    Object.assign(this, { profile, amounts, view });
    this.columns = [...profile.info.isDiff ? this.changeColumns() : this.shareColumns(),
      ...this.splitColumns(), ...this.waitColumns(), this.kindColumn(), this.nameColumn()];
    byId('columns').replaceChildren(...this.columns.map(column => element('th', {},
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
        const share = `${(100 * row[key] / this.scene.root.total).toFixed(2)}%`;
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

  // In a spike, what has given way to it shrinks by as much, and explains nothing.
  changeColumns() {
    return [['self', 'Self'], ['total', 'Total']].flatMap(([key, title]) => {
      const before = `${key}Before`;
      const change = row => row[key] - row[before];
      const cell = row => element('td',
        { className: ['shrank', '', 'grew'][Math.sign(change(row)) + 1] },
        this.amounts.change(row[before], row[key]),
        change(row) ? ` (${relativeChange(row, key)})` : '');
      const value = this.profile.info.comparesRange ? change : row => Math.abs(change(row));
      return [{ key: `${key}Change`, title: `${title} change`, value, cell },
        this.amountColumn(before, 'Before'), this.amountColumn(key, 'After')];
    });
  }

  kindColumn() {
    const value = row => KINDS[this.profile.kinds[row.caption]].name;
    const cell = row => element('td', {}, value(row));
    return { key: 'kind', title: 'Kind', value, cell, isText: true };
  }

  nameColumn() {
    const value = row => this.profile.names[row.caption];
    const cell = row => {
      const name = value(row);
      const search = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
      const onclick = () => this.view.go({ tab: 'flame', search, zoom: '' });
      const colour = this.scene.colourOf({ ...row, name, kind: this.profile.kinds[row.caption] });
      return element('td', {},
        element('button', { onclick, title: 'Find it in the flame graph' }, swatch(colour), name));
    };
    return { key: 'name', title: 'Function', value, cell, isText: true };
  }

  // The view's sort is a column's key, after a minus if the column's usual order is flipped.
  get order() {
    const { sort } = this.view;
    const column = this.columns.find(each => each.key === sort.replace(/^-/, ''));
    return { column: column || this.columns[0], isFlipped: sort.startsWith('-') };
  }

  sortBy(column) {
    const shouldFlip = this.order.column === column && !this.order.isFlipped;
    this.view.adjust({ sort: (shouldFlip ? '-' : '') + column.key });
  }

  // scene: { root: node, colourOf: function, matches: flags by caption, or null }
  show(scene) {
    if (!this.scene || this.scene.root !== scene.root) {
      this.functions = this.profile.functions(scene.root.stacks);
    }
    this.scene = scene;
    const { column, isFlipped } = this.order;
    const sign = Boolean(column.isText) === isFlipped ? -1 : 1;
    const compare = (a, b) => (a > b) - (a < b);
    this.rows = this.functions.filter(row => !scene.matches || scene.matches[row.caption])
      .sort((a, b) => sign * compare(column.value(a), column.value(b)) || b.total - a.total);
    [...byId('columns').children].forEach((heading, i) => {
      if (this.columns[i] !== column) heading.removeAttribute('aria-sort');
      else heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
    });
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
