// What the view selects of the profile, stage by stage. A stage is redone only if it must be.
/* exported ViewSelection */
/* global TreeNode, Hiding, findNames, pathOf */
'use strict';

class ViewSelection {
  constructor(whole) {
    this.whole = whole;
    this.stages = new Map();
  }

  stage(name, inputs, make) {
    const last = this.stages.get(name);
    if (!last || inputs.some((input, i) => input !== last.inputs[i])) {
      this.stages.set(name, { inputs, value: make() });
    }
    return this.stages.get(name).value;
  }

  follow(view, { range, compares }) {
    const { whole } = this;
    this.time = whole.isWall ? view.time : 'all';
    const part = this.stage('part', [String(range), compares],
      () => (range ? whole.during(range, compares) : whole));
    this.hiding = new Hiding(part, view.hide);
    const profile = this.stage('profile', [part, view.hide], () => this.hiding.apply());
    const root = this.stage('root', [profile, view.filter, this.time],
      () => TreeNode.root(profile, profile.select(view.filter, this.time), false));
    const zoomed = root.follow(pathOf(view.zoom));
    Object.assign(this, { part, profile, root, zoomed, scope: zoomed });
    if (view.tab === 'callers' || view.callerZoom) {
      this.callers = this.stage('callers', [zoomed],
        () => TreeNode.root(profile, zoomed.stacks, true));
      this.scope = this.callers.follow(pathOf(view.callerZoom));
    }
    this.found = this.stage('found', [view.search],
      () => (view.search ? findNames(whole.names, view.search) : { matches: null }));
  }

  // The zooms that are in force, the flame graph's first.
  get zooms() {
    return [...new Set([this.zoomed, this.scope])].filter(node => node.parent);
  }

  // The caption with the most time of its own, or -1.
  get hottest() {
    const weight = row => row.self + row.selfBefore;
    const [first] = this.profile.functions(this.scope.stacks).sort((a, b) => weight(b) - weight(a));
    return first ? first.caption : -1;
  }

  // The trees of one function's callers and of its callees. A stack is cut where it first enters
  // the function, so under recursion too each sample counts once on either side.
  around(caption) {
    const { profile, scope } = this;
    return this.stage('around', [scope, caption], () => {
      const stacks = scope.stacks.filter(stack => profile.framesOf(stack).includes(caption));
      const tree = (isReversed, cut) => new TreeNode({
        profile: profile.withFrames(frames => cut(frames, frames.indexOf(caption)), stacks),
        isReversed,
      }, null, caption, stacks);
      return [tree(true, (frames, at) => frames.subarray(0, at)),
        tree(false, (frames, at) => frames.subarray(at + 1))];
    });
  }

  // The function's widest frame in the flame graph, among the stacks in scope.
  widest(caption) {
    const { profile } = this;
    const weights = new Map();
    for (const stack of this.scope.stacks) {
      const frames = profile.framesOf(stack);
      const path = frames.subarray(0, frames.indexOf(caption) + 1).join();
      const weight = profile.count[stack] + profile.before[stack];
      if (path) weights.set(path, (weights.get(path) || 0) + weight);
    }
    const [path] = [...weights].reduce((best, each) => (each[1] > best[1] ? each : best));
    return this.root.follow(path.split(',').map(Number));
  }
}
