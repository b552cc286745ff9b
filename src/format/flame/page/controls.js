// The buttons and menus above the graph, and the line under them that says what is left out.
/* exported Controls */
/* global byId, element, briefName, knowsNoise, Hiding, HIDDEN_GROUPS, Exporter */
'use strict';

const LONGEST_CHIP_NAME = 40;

class Controls {
  constructor(page) {
    this.page = page;
    this.exporter = new Exporter(page);
    this.usesKeys = false;
    document.addEventListener('keydown', () => { this.usesKeys = true; });
    document.addEventListener('pointerdown', () => { this.usesKeys = false; });
    this.listenToButtons();
    this.listenToMenus();
  }

  listenToButtons() {
    const { page } = this;
    const { view } = page;
    byId('show-timeline').onclick = () => view.adjust({ timeline: view.timeline ? '' : 'off' });
    for (const button of byId('tabs').children) {
      button.onclick = () => page.showTab(button.dataset.tab);
    }
    for (const button of byId('times').children) {
      button.onclick = () => page.showTime(button.dataset.time);
    }
    byId('search').oninput = event => view.adjust({ search: event.target.value });
    byId('reset').onclick = () => page.resetZoom();
    byId('theme').onclick = () => view.adjust({ theme: page.theme === 'dark' ? 'light' : 'dark' });
    byId('show-help').onclick = () => byId('help').showModal();
  }

  listenToMenus() {
    const { page } = this;
    const { view } = page;
    const choices = {
      filter: filter => view.go({ filter, zoom: '', callerZoom: '' }),
      change: change => view.adjust({ change }),
      only: only => view.adjust({ only }),
    };
    for (const [id, choose] of Object.entries(choices)) {
      byId(id).onchange = ({ target }) => {
        choose(target.value);
        // Arrows change a menu entry by entry, so with them it keeps the focus.
        if (!this.usesKeys) page.focusPane();
      };
    }
    this.addMenu('hide', Hiding.groupsIn(page.selection.whole)
      .map(group => [group, HIDDEN_GROUPS.get(group)]), group => page.toggleHidden(group));
    this.addMenu('export', [['svg', 'SVG'], ['png', 'PNG'], ['folded', 'Collapsed stacks']],
      format => this.exporter.save(format));
  }

  // entries are [value, label].
  addMenu(id, entries, choose) {
    const menu = byId(id);
    const list = element('nav', {}, ...entries.map(([value, label]) =>
      element('button', { value, onclick: () => choose(value) }, label)));
    menu.hidden = !entries.length;
    menu.append(list);
    menu.firstElementChild.onclick = () =>
      list.classList.toggle('leftwards', menu.getBoundingClientRect().left > innerWidth / 2);
    document.addEventListener('click', ({ target }) => {
      if (target !== menu.firstElementChild) menu.open = false;
    });
    document.addEventListener('keydown', ({ key }) => {
      if (key === 'Escape') menu.open = false;
    });
  }

  show() {
    const { view, selection, graphs } = this.page;
    const { info, isWall } = selection.profile;
    const press = (selector, isPressed) => document.querySelectorAll(selector)
      .forEach(button => button.setAttribute('aria-pressed', isPressed(button)));
    press('#tabs button', button => button.dataset.tab === view.tab);
    press('#times button', button => button.dataset.time === view.time);
    press('#hide button', button => selection.hiding.items.includes(button.value));
    press('#show-timeline', () => !view.timeline);
    byId('show-timeline').hidden = !this.page.timeline;
    byId('times').hidden = !isWall;
    for (const id of ['filter', 'change', 'only', 'search']) {
      if (byId(id).value !== view[id]) byId(id).value = view[id];
    }
    byId('change').hidden = !info.isDiff;
    byId('only').hidden = !info.isDiff || view.tab !== 'table';
    byId('only').querySelector('[value=real]').hidden = !knowsNoise(info);
    byId('reset').disabled = !selection.zooms.length;
    for (const button of byId('export').querySelectorAll('button')) {
      button.disabled = button.value !== 'folded' && !graphs.length;
    }
    this.showChips();
  }

  // A graph shows its own zoom, and a line that came with that would move it under the pointer.
  showChips() {
    const { view, selection } = this.page;
    const { hiding } = selection;
    const chip = (verb, name, onclick) => element('button', { onclick, title: `Undo: ${name}` },
      `${verb}: ${briefName(name, LONGEST_CHIP_NAME)}`);
    const isDrawn = node => view.tab === (node.tree.isReversed ? 'callers' : 'flame');
    byId('chips').replaceChildren(
      ...selection.zooms.filter(node => !isDrawn(node))
        .map(node => chip('Zoom', node.name, () => view.zoomTo(node.root))),
      ...hiding.items.map(item =>
        chip('Hidden', hiding.nameOf(item), () => this.page.toggleHidden(item))));
  }
}
