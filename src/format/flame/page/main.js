// Turns clicks and keys into changes of the view, and the view into what is shown.
/* exported page */
/* global Profile, TreeNode, Amounts, View, Graph, FunctionTable, Panels, Timeline */
/* global byId, KINDS, kindColour, waitColour, changeColour */
'use strict';

// Markers and C++ operators are valid regexes too, which would match almost any name.
const NAME_LIKE = /^\[[a-z -]+\]$|operator[^\w.]+$/;

// A flag for each name. The search is text if any name holds it, and otherwise may be a regex.
// Case counts only if there is a capital.
function findNames(names, search) {
  const heedsCase = /[A-Z]/.test(search.replace(/\\./g, ''));
  const holding = names.map(name => (heedsCase ? name : name.toLowerCase()).includes(search));
  if (holding.includes(true) || NAME_LIKE.test(search)) return holding;
  try {
    const pattern = new RegExp(search, heedsCase ? '' : 'i');
    return pattern.test('') ? holding : names.map(name => pattern.test(name));
  } catch (error) {
    return holding;
  }
}

function frameColour({ kind, name, total, offCpu }) {
  return (offCpu && offCpu === total ? waitColour : kindColour)(kind, name);
}

class Page {
  constructor(profile) {
    this.whole = profile;
    this.view = new View(profile.info.showsCallers ? 'callers' : 'flame', () => this.render());
    this.timeline = profile.moments && new Timeline(profile, this.view);
    this.graph = new Graph();
    this.prefersDark = matchMedia('(prefers-color-scheme: dark)');
    this.prefersDark.onchange = () => this.render();
    this.listenToControls();
    this.listenToPointer();
    document.addEventListener('keydown', event => this.onKey(event));
    this.render();
    byId('graph').focus();
  }

  get theme() {
    return this.view.theme || (this.prefersDark.matches ? 'dark' : 'light');
  }

  get time() {
    return this.whole.isWall ? this.view.time : 'all';
  }

  // All but the timeline show the part of the profile that is within its range.
  followRange() {
    const { range, compares } = this.timeline || {};
    const key = `${range} ${compares}`;
    if (key === this.rangeKey) return;
    this.rangeKey = key;
    this.profile = range ? this.whole.during(range, compares) : this.whole;
    const amounts = new Amounts(this.profile.info);
    this.panels = new Panels(this.profile, amounts);
    this.table = new FunctionTable(this.profile, amounts, this.view);
  }

  // The function whose own time is most above its usual, or ''.
  findGrown(root) {
    if (!this.profile.info.comparesRange) return '';
    const growth = row => row.self - row.selfBefore;
    const [first] = this.profile.functions(root.stacks).sort((a, b) => growth(b) - growth(a));
    return first && growth(first) > 0 ? this.profile.names[first.caption] : '';
  }

  findRoot() {
    const { profile, view, time } = this;
    const isReversed = view.tab === 'callers';
    const key = `${this.rangeKey} ${isReversed} ${time} ${view.filter}`;
    if (key === this.rootKey) return this.scene.root;
    this.rootKey = key;
    return TreeNode.root(profile, profile.select(view.filter, time), isReversed);
  }

  render() {
    this.followRange();
    const { profile, view, panels } = this;
    const root = this.findRoot();
    const zoomed = root.follow(view.zoomPath);
    const matches = view.search ? findNames(profile.names, view.search) : null;
    const colourOf = profile.info.isDiff
      ? node => changeColour(node, view.change) : frameColour;
    this.scene = { root, zoomed, matches, colourOf };

    this.renderControls();
    if (this.timeline) this.timeline.show(this.time, this.findGrown(root));
    panels.hideTooltip();
    panels.showStatus(view.tab === 'table' ? root : zoomed, root);
    if (matches) {
      const matchedIn = node =>
        profile.sum(node.stacks.filter(stack => profile.holdsAny(stack, matches)));
      panels.showMatched(matchedIn, root, view.tab === 'table' ? root : zoomed);
    }
    byId('empty').hidden = root.weight > 0;
    byId('graph').hidden = !root.weight || view.tab === 'table';
    byId('functions').hidden = !root.weight || view.tab !== 'table';
    if (byId('graph').hidden) this.graph.clear();
    else this.graph.show(this.scene);
    if (view.tab === 'table') this.table.show(this.scene);
  }

  renderControls() {
    const { view } = this;
    document.documentElement.dataset.theme = this.theme;
    for (const button of byId('tabs').children) {
      button.setAttribute('aria-pressed', button.dataset.tab === view.tab);
    }
    for (const button of byId('times').children) {
      button.setAttribute('aria-pressed', button.dataset.time === view.time);
    }
    byId('show-timeline').hidden = !this.timeline;
    byId('show-timeline').setAttribute('aria-pressed', !view.timeline);
    byId('times').hidden = !this.profile.isWall;
    for (const id of ['filter', 'change', 'search']) {
      if (byId(id).value !== view[id]) byId(id).value = view[id];
    }
    byId('change').hidden = !this.profile.info.isDiff;
    byId('reset').disabled = !this.scene.zoomed.parent || view.tab === 'table';
    byId('matched').textContent = '';
  }

  // The callers view is another tree, in which the zoom means nothing.
  showTab(tab) {
    const keepsTree = (tab === 'callers') === (this.view.tab === 'callers');
    this.view.go(keepsTree ? { tab } : { tab, zoom: '' });
    this.focusPane();
  }

  // A zoom is kept as far as its frames have time of that sort.
  showTime(time) {
    if (this.profile.isWall) this.view.go({ time });
    this.focusPane();
  }

  focusPane() {
    byId(this.view.tab === 'table' ? 'functions' : 'graph').focus();
  }

  listenToControls() {
    const { view } = this;
    byId('show-timeline').onclick = () => view.adjust({ timeline: view.timeline ? '' : 'off' });
    for (const button of byId('tabs').children) {
      button.onclick = () => this.showTab(button.dataset.tab);
    }
    for (const button of byId('times').children) {
      button.onclick = () => this.showTime(button.dataset.time);
    }
    byId('filter').onchange = event => view.go({ filter: event.target.value, zoom: '' });
    byId('change').onchange = event => view.adjust({ change: event.target.value });
    byId('search').oninput = event => view.adjust({ search: event.target.value });
    byId('reset').onclick = () => view.go({ zoom: '' });
    byId('theme').onclick = () => view.adjust({ theme: this.theme === 'dark' ? 'light' : 'dark' });
    byId('show-help').onclick = () => byId('help').showModal();
  }

  listenToPointer() {
    const { graph } = this;
    graph.canvas.onmousemove = event => {
      const node = graph.nodeAt(event);
      this.select(node, false);
      graph.canvas.style.cursor = node ? 'pointer' : '';
      if (node) this.panels.showTooltip(node, this.scene, event);
    };
    graph.canvas.onmouseleave = () => this.select(null, false);
    graph.pane.addEventListener('scroll', () => this.panels.hideTooltip());
    graph.canvas.onclick = event => {
      const node = graph.nodeAt(event);
      if (node) this.view.zoomTo(node);
    };
  }

  select(node, shouldScroll) {
    this.graph.select(node, shouldScroll);
    this.panels.hideTooltip();
    this.panels.showStatus(node || this.scene.zoomed, this.scene.root);
  }

  moveTo(node) {
    this.focusPane();
    if (node) this.select(node, true);
  }

  zoomByKey(node) {
    if (!node) return;
    this.view.zoomTo(node);
    this.moveTo(node);
  }

  // What a key does, if anything.
  actionOf({ key, target }) {
    const { view } = this;
    if (key === 'Escape') {
      return () => {
        if (target.id !== 'filter') view.go(view.search ? { search: '' } : { zoom: '' });
        this.focusPane();
      };
    }
    if (target.id === 'search') return key === 'Enter' && (() => this.focusPane());
    if (target.tagName === 'SELECT') return null;
    return (!this.graph.pane.hidden && this.graphActionOf(key, target)) || {
      '/': () => {
        byId('search').focus();
        byId('search').select();
      },
      '?': () => byId('show-help').click(),
      '0': () => view.go({ zoom: '' }),
      '1': () => this.showTab('flame'),
      '2': () => this.showTab('callers'),
      '3': () => this.showTab('table'),
      'f': () => byId('filter').focus(),
      'w': () => this.showTime({ all: 'on', on: 'off', off: 'all' }[view.time]),
      't': () => byId('theme').click(),
      ...this.timeline && {
        r: () => {
          view.adjust({ timeline: '' });
          byId('charts').focus();
        },
        x: () => this.timeline.toggleComparison(),
        z: () => this.timeline.toggleWindow(),
      },
    }[key];
  }

  graphActionOf(key, target) {
    const { graph, scene } = this;
    if (key.startsWith('Arrow')) return () => this.moveTo(graph.neighbour(key));
    return {
      Enter: target.tagName !== 'BUTTON' && (() => this.zoomByKey(graph.selected)),
      Backspace: () => this.zoomByKey(scene.zoomed.parent),
      n: () => this.moveTo(graph.nextMatch(1)),
      N: () => this.moveTo(graph.nextMatch(-1)),
      c: navigator.clipboard &&
        (() => navigator.clipboard.writeText((graph.selected || scene.zoomed).name)),
    }[key];
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || byId('help').open) return;
    const action = (this.timeline && this.timeline.actionOf(event)) || this.actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  }
}

function readProfile() {
  const data = JSON.parse(byId('data').textContent);
  Object.assign(KINDS, data.styles);
  return new Profile(data);
}

const page = new Page(readProfile());
