// What the keys do.
/* exported listenToKeys */
/* global byId */
'use strict';

// A menu keeps the letters, to find its entries by.
const KEYS_OVER_A_MENU = /^[0-4/?]$/;

function pageActionOf(page, key) {
  const { view, timeline } = page;
  return {
    '/': () => {
      byId('search').focus();
      byId('search').select();
    },
    '?': () => byId('show-help').click(),
    '0': () => page.resetZoom(),
    '1': () => page.showTab('flame'),
    '2': () => page.showTab('callers'),
    '3': () => page.showTab('table'),
    '4': () => page.showTab('function'),
    'f': () => byId('filter').focus(),
    'w': () => page.showTime({ all: 'on', on: 'off', off: 'all' }[view.time]),
    't': () => byId('theme').click(),
    ...timeline && {
      r: () => {
        view.adjust({ timeline: '' });
        byId('charts').focus();
      },
      x: () => timeline.toggleComparison(),
      z: () => timeline.toggleWindow(),
    },
  }[key];
}

function graphActionOf(page, key, target) {
  const { graph } = page;
  const current = graph.selected || graph.scene.zoomed;
  const enter = node => {
    if (!node) return;
    page.enter(node);
    page.moveTo(page.graph.scene.zoomed);
  };
  if (key.startsWith('Arrow')) return () => page.moveBy(key);
  return {
    Enter: target.tagName !== 'BUTTON' && (() => enter(graph.selected)),
    Backspace: () => enter(graph.scene.zoomed.parent),
    n: () => page.moveTo(graph.nextMatch(1)),
    N: () => page.moveTo(graph.nextMatch(-1)),
    h: current.caption >= 0 && (() => page.toggleHidden(String(current.caption))),
    c: navigator.clipboard && (() => navigator.clipboard.writeText(current.name)),
  }[key];
}

// What a key does, if anything.
function actionOf(page, { key, target }) {
  if (key === 'Escape') {
    return () => {
      if (page.tooltip.pinned) page.tooltip.hide();
      else if (target.tagName !== 'SELECT' && page.view.search) page.view.go({ search: '' });
      else if (target.tagName !== 'SELECT') page.resetZoom();
      page.focusPane();
    };
  }
  if (target.id === 'search') return key === 'Enter' && (() => page.focusPane());
  if (target.tagName === 'SELECT') return KEYS_OVER_A_MENU.test(key) && pageActionOf(page, key);
  return (page.graph.scene && graphActionOf(page, key, target)) || pageActionOf(page, key);
}

function listenToKeys(page) {
  document.addEventListener('keydown', event => {
    if (event.ctrlKey || event.metaKey || event.altKey || byId('help').open) return;
    const action = (page.timeline && page.timeline.actionOf(event)) || actionOf(page, event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
