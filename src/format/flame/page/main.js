// Turns the view into what is shown, and has the steps that buttons, keys and clicks share.
/* exported page */
/* global Profile, Amounts, View, ViewSelection, Hiding, Graph, FunctionTable, Panels, Timeline */
/* global Controls, Tooltip, listenToKeys, listenToPointer, searchFor, textOfPath, briefName */
/* global byId, KINDS, frameColour, changeColour, isNoise, NARROWEST_LABEL_PX */
'use strict';

class Page {
  constructor(profile, focus) {
    this.selection = new ViewSelection(profile);
    const first = focus === undefined ? { tab: profile.info.showsCallers ? 'callers' : 'flame' }
      : { tab: 'function', focus: String(focus) };
    this.view = new View(first, () => this.render());
    this.timeline = profile.moments && new Timeline(profile, this.view);
    this.mainGraph = new Graph(byId('graph'));
    this.callers = new Graph(byId('its-callers'), byId('called-by'));
    this.callees = new Graph(byId('its-callees'), byId('calls'));
    this.graphs = []; // those that are shown
    this.graph = this.mainGraph; // the one that the keys act on
    this.tooltip = new Tooltip();
    this.controls = new Controls(this);
    this.prefersDark = matchMedia('(prefers-color-scheme: dark)');
    this.prefersDark.onchange = () => this.render();
    for (const graph of [this.mainGraph, this.callers, this.callees]) listenToPointer(this, graph);
    listenToKeys(this);
    const { whyEmpty } = profile;
    if (whyEmpty) byId('empty').textContent = `${whyEmpty[0].toUpperCase()}${whyEmpty.slice(1)}.`;
    this.render();
    this.focusPane();
  }

  get theme() {
    return this.view.theme || (this.prefersDark.matches ? 'dark' : 'light');
  }

  // The function whose callers and callees are wanted.
  get focus() {
    const { focus } = this.view;
    const isValid = /^\d+$/.test(focus) && Number(focus) < this.selection.whole.names.length;
    return isValid ? Number(focus) : this.selection.hottest;
  }

  get shownStacks() {
    return this.scene.zoomed.stacks;
  }

  // Lines that tell what a picture of the view shows.
  get summary() {
    const { filter, search } = this.view;
    const { time, hiding, zooms } = this.selection;
    const choices = [filter, time !== 'all' && `${time} CPU`,
      this.timeline && this.timeline.range && byId('range').textContent,
      ...zooms.map(node => `zoom: ${briefName(node.name)}`),
      ...hiding.items.map(item => `hidden: ${briefName(hiding.nameOf(item))}`),
      search && `search: ${briefName(search)}`];
    return [this.panels.describe(this.scene.zoomed, 'total', this.scene.root),
      choices.filter(Boolean).join(' · '), byId('few').textContent].filter(Boolean);
  }

  // The function whose own time is most above its usual, or ''.
  findGrown() {
    const { profile, root } = this.selection;
    if (!profile.info.comparesRange) return '';
    const growth = row => row.self - row.selfBefore;
    const [first] = profile.functions(root.stacks).sort((a, b) => growth(b) - growth(a));
    if (!first || growth(first) <= 0) return '';
    const doubt = isNoise(profile.info, first, 'self') ? ' (within noise)' : '';
    return briefName(profile.names[first.caption]) + doubt;
  }

  // measure is "self" or "total".
  sceneOf(zoomed, measure = this.view.change) {
    const { profile: { info }, root, found: { matches } } = this.selection;
    const colourOf = info.isDiff ? sums => changeColour(sums, measure) : frameColour;
    return { root, zoomed, matches, colourOf, isNoise: sums => isNoise(info, sums, measure) };
  }

  render() {
    const { view, selection } = this;
    document.documentElement.dataset.theme = this.theme;
    selection.follow(view, this.timeline || {});
    const { part, profile, root, scope, time } = selection;
    const amounts = new Amounts(part.info);
    this.panels = selection.stage('panels', [part, time], () => new Panels(part, amounts, time));
    this.table = selection.stage('table', [profile], () => new FunctionTable(amounts, this));
    this.tooltip.panels = this.panels;
    this.tooltip.hide();

    const scenes = this.chooseScenes();
    const isEmpty = !this.scene.zoomed.weight;
    if (isEmpty || view.tab === 'table') scenes.clear();
    this.graphs = [...scenes.keys()];
    if (!scenes.has(this.graph)) this.graph = this.graphs[0] || this.mainGraph;

    this.panels.showSelection(root, view.filter);
    this.controls.show();
    if (this.timeline) this.timeline.show(time, this.findGrown());
    this.panels.showStatus(this.scene.zoomed, root);
    this.panels.showMatched(selection.found, root, view.tab === 'flame' ? selection.zoomed : scope);
    byId('empty').hidden = !isEmpty;
    byId('graph').hidden = !scenes.has(this.mainGraph);
    byId('around').hidden = !scenes.has(this.callers);
    byId('functions').hidden = isEmpty || view.tab !== 'table';
    for (const graph of [this.mainGraph, this.callers, this.callees]) {
      if (scenes.has(graph)) graph.show(scenes.get(graph));
      else graph.clear();
    }
    if (view.tab === 'table') this.table.show(this.scene);
  }

  // Sets the scene that the page as a whole speaks of, and gives that of each graph.
  chooseScenes() {
    const { view: { tab }, selection } = this;
    if (tab !== 'function') {
      this.scene = this.sceneOf(tab === 'flame' ? selection.zoomed : selection.scope);
      this.scene.growsDown = tab === 'callers';
      return new Map([[this.mainGraph, this.scene]]);
    }
    const [callers, callees] = selection.around(this.focus);
    this.scene = { ...this.sceneOf(callees), growsDown: true };
    return new Map([[this.callers, this.sceneOf(callers, 'total')], [this.callees, this.scene]]);
  }

  showTab(tab) {
    const node = this.graph.selected || this.selection.scope;
    if (tab === 'function' && node.caption >= 0) this.view.go({ tab, focus: String(node.caption) });
    else this.view.go(tab === 'flame' ? { tab, callerZoom: '' } : { tab });
    this.focusPane();
  }

  // A zoom is kept as far as its frames have time of that sort.
  showTime(time) {
    if (this.selection.whole.isWall) this.view.go({ time });
    this.focusPane();
  }

  showFunction(caption) {
    this.view.go({ tab: 'function', focus: String(caption) });
    this.focusPane();
  }

  // Goes to the function's widest frame, and zooms in no further than it takes to read its name.
  reveal(caption) {
    const node = this.selection.widest(caption);
    const room = byId('functions').clientWidth / (3 * NARROWEST_LABEL_PX);
    let { zoomed } = this.selection;
    for (const step of node.path().slice(zoomed.depth)) {
      if (node.weight * room < zoomed.weight) zoomed = zoomed.follow([step]);
    }
    this.view.go({
      tab: 'flame', search: searchFor(node.name), zoom: textOfPath(zoomed.path()), callerZoom: '',
    });
    this.moveTo(node);
  }

  // item is a group's name, or a caption.
  toggleHidden(item) {
    const { hiding, part, zoomed } = this.selection;
    const hide = hiding.toggled(item);
    const zoom = textOfPath(new Hiding(part, hide).pathTo(zoomed));
    this.view.go({ hide, zoom, callerZoom: '', ...item === this.view.focus && { focus: '' } });
    this.focusPane();
  }

  resetZoom() {
    this.view.go({ zoom: '', callerZoom: '' });
  }

  // What a click on a frame does.
  enter(node) {
    this.tooltip.hide();
    if (this.view.tab === 'function') this.showFunction(node.caption);
    else this.view.zoomTo(node);
  }

  // [label, function] for all that can be done with a frame.
  actionsOn(node) {
    const isFunction = node.caption >= 0;
    return [
      this.view.tab !== 'function' && ['Zoom', () => this.enter(node)],
      isFunction && ['Callers and callees', () => this.showFunction(node.caption)],
      isFunction && ['Hide', () => this.toggleHidden(String(node.caption))],
      navigator.clipboard && ['Copy name', () => navigator.clipboard.writeText(node.name)],
    ].filter(Boolean);
  }

  focusPane() {
    (this.view.tab === 'table' ? byId('functions') : this.graph.pane)
      .focus({ preventScroll: true });
  }

  select(graph, node, shouldScroll) {
    for (const other of this.graphs) if (other !== graph) other.select(null, false);
    this.graph = graph;
    graph.select(node, shouldScroll);
    this.tooltip.hide();
    this.panels.showStatus(node || this.scene.zoomed, this.scene.root);
  }

  moveTo(node) {
    if (node) this.select(this.graph, node, true);
    this.focusPane();
  }

  // At the function itself, an arrow crosses between its callers and its callees.
  moveBy(key) {
    const { selected } = this.graph;
    const across = { ArrowUp: this.callers, ArrowDown: this.callees }[key];
    if (this.graphs.includes(across) && selected && !selected.parent) {
      this.select(across, across.scene.zoomed, false);
    }
    this.moveTo(this.graph.neighbour(key));
  }
}

function openPage() {
  const data = JSON.parse(byId('data').textContent);
  Object.assign(KINDS, data.styles);
  return new Page(new Profile(data), data.focus);
}

const page = openPage();
